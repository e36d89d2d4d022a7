#include "model_optimizer/keras/weights.hpp"

#include <algorithm>
#include <unordered_map>

#include "model_optimizer/keras/layer.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::keras {
namespace {

using enum SourceLayer::Role;
using Names = std::vector<std::string>;

struct Slot {
  SourceLayer* layer;
  std::string name;
  bool is_trainable;
};
using Slots = std::vector<Slot>;

bool is_set(const Config& setting) { return setting.is_flag() ? setting.flag() : static_cast<bool>(setting); }

/// A layer's own weights, in the order in which Keras makes them.
Slots own_slots(SourceLayer& layer) {
  Slots slots;
  for (std::string_view word : words_of(layer.entry != nullptr ? layer.entry->weights : "")) {
    bool is_there = true;
    for (std::size_t mark = 0; (mark = word.find_last_of("?~")) != word.npos; word = word.substr(0, mark)) {
      const Config setting = layer.setting(word.substr(mark + 1));
      is_there = is_there && (word[mark] == '~' ? !is_set(setting) : !setting.is_present() || is_set(setting));
    }
    const bool is_statistic = word.starts_with('!');
    if (is_there) slots.push_back({&layer, std::string(word.substr(is_statistic ? 1 : 0)), !is_statistic});
  }
  return slots;
}

void put_trainable_first(Slots& slots) { std::ranges::stable_partition(slots, &Slot::is_trainable); }

void forget_weights(SourceLayer& layer) {
  layer.weights.clear();
  layer.weights_fault.clear();
  std::ranges::for_each(layer.children, forget_weights);
}

/// An .h5 file has a group for each of the model's own layers. That lists the weights of the layer and of all
/// layers in it, the trainable ones first.
class ListedWeights {
 public:
  ListedWeights(const Hdf5File& file, int version) : file_(file), version_(version) {}

  void bind(SourceLayer& root, const std::string& top) {
    const auto group_of = [&](const std::string& name) { return (top == "/" ? top : top + "/") + name; };
    Names saved = list(top, "layer_names");
    std::erase_if(saved, [&](const std::string& name) { return list(group_of(name), "weight_names").empty(); });
    std::vector<SourceLayer*> weighted;
    for (SourceLayer& layer : root.children) {
      if (!slots_of(layer).empty()) weighted.push_back(&layer);
    }
    // A file of weights alone may be from a twin whose layers were numbered differently, so Keras goes by order.
    const bool goes_by_order = top == "/" && saved.size() == weighted.size();
    for (std::size_t index = 0; index < weighted.size(); ++index) {
      bind_layer(*weighted[index], group_of(goes_by_order ? saved[index] : weighted[index]->name));
    }
  }

 private:
  /// A long list is cut into numbered attributes.
  Names list(const std::string& group, const std::string& attribute) const {
    Names names = file_.texts(group, attribute).value_or(Names());
    for (int part = 0; const std::optional<Names> more = file_.texts(group, attribute + std::to_string(part)); ++part) {
      names.insert(names.end(), more->begin(), more->end());
    }
    return names;
  }

  Slots slots_of(SourceLayer& layer) const {
    Slots slots = own_slots(layer);
    for (SourceLayer& child : layer.children) std::ranges::copy(slots_of(child), std::back_inserter(slots));
    if (layer.config["trainable"].flag(true)) return slots;
    if (version_ == 2) put_trainable_first(slots);
    for (Slot& slot : slots) slot.is_trainable = false;
    return slots;
  }

  /// Only their names tell which weights belong to layers that are not supported.
  static void drop_unknown(const SourceLayer& layer, Names& names) {
    if (layer.role == SourceLayer::Role::layer && layer.entry == nullptr) {
      std::erase_if(names,
                    [&](const std::string& name) { return ("/" + name).find("/" + layer.name + "/") != name.npos; });
    }
    for (const SourceLayer& child : layer.children) drop_unknown(child, names);
  }

  void bind_layer(SourceLayer& layer, const std::string& group) {
    Slots slots = slots_of(layer);
    put_trainable_first(slots);
    Names names = file_.has(group) ? list(group, "weight_names") : Names();
    drop_unknown(layer, names);
    // A layer that two inner models share is listed once.
    std::map<std::pair<std::string, std::string>, std::size_t> places;
    const bool has_shared = names.size() < slots.size() && layer.role != bidirectional;
    std::vector<std::size_t> place_of;
    for (const Slot& slot : slots) {
      const std::string owner = has_shared ? slot.layer->name : std::to_string(place_of.size());
      place_of.push_back(places.try_emplace({owner, slot.name}, places.size()).first->second);
    }
    for (std::size_t index = 0; index < slots.size(); ++index) {
      if (places.size() == names.size()) {
        slots[index].layer->weights[slots[index].name] = file_.array(group + "/" + names[place_of[index]]);
      } else {
        slots[index].layer->weights_fault = "the file has " + std::to_string(names.size()) + " weights for '" +
                                            layer.name + "', which needs " + std::to_string(slots.size());
      }
    }
  }

  const Hdf5File& file_;
  int version_;
};

/// "Conv2DTranspose" becomes "conv2d_transpose", and "PReLU" becomes "p_re_lu".
std::string snake_case(const std::string& name) {
  const auto is_lower = [&](std::size_t index) { return name[index] >= 'a' && name[index] <= 'z'; };
  std::string result;
  for (std::size_t index = 0; index < name.size(); ++index) {
    if (index > 0 && name[index] >= 'A' && name[index] <= 'Z' && (is_lower(index - 1) || is_lower(index + 1)))
      result += '_';
    result += name[index];
  }
  return lower_case(result);
}

/// An archive's weights follow the Python objects: a group for each attribute, and one for each of a model's layers,
/// named after its class and numbered. A layer that occurs twice is saved at the first place.
class WeightsByClass {
 public:
  WeightsByClass(const Hdf5File& file, int version) : file_(file), version_(version) {}

  void bind(SourceLayer& layer, const std::string& group) {
    bind_own(layer, group);
    if (layer.role == time_distributed) bind(layer.children[0], group + "/layer");
    if (layer.role == bidirectional) {
      bind(layer.children[0], group + "/forward_layer");
      bind(layer.children[1], group + "/backward_layer");
    }
    if (layer.role != sequential && layer.role != functional) return;
    const std::string layers = first_of({group + "/layers", group + "/_layer_checkpoint_dependencies"});
    std::unordered_map<std::string, int> counts;
    for (SourceLayer& child : layer.children) {
      const auto twin = bound_.find(child.name);
      const Config id = child.description["shared_object_id"];
      const bool is_known_twin =
          twin != bound_.end() && id && twin->second->description["shared_object_id"].real(0) == id.real();
      std::string path = layers + "/" + snake_case(child.kind);
      // Keras 2 does not count a layer that it has saved already.
      if (const int count = version_ == 2 && is_known_twin ? 0 : counts[child.kind]++)
        path += "_" + std::to_string(count);
      if (twin != bound_.end() && twin->second->kind == child.kind && (is_known_twin || !file_.has(path))) {
        share(*twin->second, child);
      } else {
        bind(child, path);
        bound_.insert_or_assign(child.name, &child);
      }
    }
  }

 private:
  std::string first_of(const Names& paths) const {
    const auto found = std::ranges::find_if(paths, [&](const std::string& path) { return file_.has(path); });
    return found == paths.end() ? paths[0] : *found;
  }

  static void share(const SourceLayer& from, SourceLayer& to) {
    to.weights = from.weights;
    to.weights_fault = from.weights_fault;
    for (std::size_t index = 0; index < std::min(from.children.size(), to.children.size()); ++index) {
      share(from.children[index], to.children[index]);
    }
  }

  void bind_own(SourceLayer& layer, const std::string& group) {
    std::map<std::string, Names> by_part;
    for (const Slot& slot : own_slots(layer))
      by_part[slot.name.substr(0, slot.name.find('/') + 1)].push_back(slot.name);
    for (const auto& [part, names] : by_part) {
      const std::string list = first_of({group + "/" + part + "vars", group + "/_" + part + "vars"});
      const std::size_t count = file_.has(list) ? file_.member_count(list) : 0;
      if (count != names.size()) {
        layer.weights_fault = "the file has " + std::to_string(count) + " weights in '" + list + "', but it needs " +
                              std::to_string(names.size());
        return;
      }
      for (std::size_t index = 0; index < count; ++index)
        layer.weights[names[index]] = file_.array(list + "/" + std::to_string(index));
    }
  }

  const Hdf5File& file_;
  int version_;
  std::unordered_map<std::string, const SourceLayer*> bound_;
};

}  // namespace

void bind_weights(SourceModel& model, const Hdf5File& file) {
  forget_weights(model.root);
  const bool is_whole_model = file.has("/model_weights");
  if (is_whole_model || file.texts("/", "layer_names") || file.texts("/", "layer_names0")) {
    ListedWeights(file, model.version).bind(model.root, is_whole_model ? "/model_weights" : "/");
  } else {
    WeightsByClass(file, model.version).bind(model.root, "");
  }
}

}  // namespace tercet::keras
