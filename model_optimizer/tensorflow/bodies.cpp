#include "model_optimizer/tensorflow/bodies.hpp"

#include <algorithm>

namespace tercet::tensorflow {
namespace {

bool is_number(Value value, std::int64_t number) { return value.info().integers() == Ints{number}; }

/// Builds a Loop. At first each blank list is taken to be collected from the iterations' pieces. If the body does
/// more with one, that list gets a tensor, and the body is built again.
class LoopBuilder {
 public:
  LoopBuilder(const LayerSite& site, const WhileLoop& loop) : site_(site), loop_(loop) {
    for (const WhileLoop::Variable& variable : loop.variables) variables_.push_back(variable.initial);
  }

  Items run() {
    const Value starts = decision(*site_.graph, nullptr, variables_);
    for (;;) {
      try {
        return build(starts);
      } catch (const ListsNeedTensors& needs) {
        for (const auto& [index, shape] : needs.element_shapes) {
          variables_[index] = from_tensor(allocate(site_, *variables_[index].list, shape), variables_[index]);
        }
        for (const auto& [index, shape] : needs.ragged_shapes) {
          joined_[index] = site_.squeeze(
              allocate(site_, {.type = variables_[index].list->type, .length = site_.integer(1)}, shape), {0});
        }
      }
    }
  }

 private:
  struct ListsNeedTensors : std::exception {
    std::vector<std::pair<std::size_t, PartialShape>> element_shapes;
    std::vector<std::pair<std::size_t, PartialShape>> ragged_shapes;
  };

  bool is_collected(std::size_t index) const {
    const std::shared_ptr<const TensorList>& list = variables_[index].list;
    return !loop_.variables[index].is_fixed && list && list->is_blank() && list->writes.empty();
  }

  Value decision(Graph& graph, BodyDraft* body, const Items& variables) const {
    const Items results = loop_.condition(graph, body, variables);
    if (results.size() != 1 || !results[0].value) fail("its condition must be one tensor");
    return results[0].value;
  }

  Items build(Value starts) {
    carried_.clear();
    initial_.clear();
    for (std::size_t index = 0; index < variables_.size(); ++index) {
      if (loop_.variables[index].is_fixed || is_collected(index)) continue;
      carried_.push_back(index);
      initial_.push_back(as_tensor(site_, variables_[index]));
    }
    for (const auto& [index, start] : joined_) initial_.push_back(start);
    const Values results = add_loop(*site_.graph, {site_.name}, {}, starts, initial_,
                                    [&](BodyDraft& body, Value, const Values& carried) { return step(body, carried); });
    Items finals = variables_;
    auto result = results.begin();
    for (const std::size_t index : carried_) finals[index] = from_tensor(*result++, finals[index]);
    for (const auto& [index, start] : joined_) finals[index] = TensorList{.type = start.type(), .joined = *result++};
    for (const std::size_t index : collected_) {
      finals[index] = from_tensor(at_full_length(*result++, *variables_[index].list), finals[index]);
    }
    return finals;
  }

  /// The loop may end before it has filled the list.
  Value at_full_length(Value rows, const TensorList& list) const {
    const Value padded = pad_to_size(site_, rows, 0, list.length);
    if (list.grows || is_number(list.length, 0)) return padded;
    const Value sizes = site_.sizes(rows, axis_range(1, rows.rank()));
    return site_.reshape_to(padded, site_.concat({site_.unsqueeze(list.length, {0}), sizes}, 0));
  }

  LoopStep step(BodyDraft& body, const Values& carried) {
    const LayerBuilder build(body.graph(), {site_.name});
    Items before(variables_.size());
    for (std::size_t place = 0; place < carried_.size(); ++place) {
      before[carried_[place]] = from_tensor(carried[place], variables_[carried_[place]]);
    }
    for (std::size_t index = 0; index < before.size(); ++index) {
      if (before[index].is_refused()) before[index] = capture(body, variables_[index]);
      if (!is_collected(index)) continue;
      TensorList watched = *before[index].list;
      watched.was_read = std::make_shared<bool>();
      before[index] = watched;
    }
    const Items after = loop_.step(body.graph(), &body, before);
    if (after.size() != before.size()) fail("its body takes {} values, but gives {}", before.size(), after.size());
    LoopStep result{.goes_on = decision(body.graph(), &body, after)};
    for (const std::size_t index : carried_) result.carried.push_back(as_tensor(build, after[index]));

    collected_.clear();
    ListsNeedTensors needs;
    for (std::size_t index = 0; index < after.size(); ++index) {
      if (!is_collected(index) || after[index].list == before[index].list) continue;
      const TensorList* const list = after[index].list.get();
      if (list == nullptr) fail("its body turns a list into a tensor");
      const bool is_own = list->is_blank() && list->was_read == before[index].list->was_read && !*list->was_read;
      if (is_own && list->writes.size() == 1 && is_next_place(*list, carried, result.carried)) {
        const Value element = list->writes[0].element;
        const PartialShape& shape = element.shape();
        if (joined_.contains(index)) {
          result.carried.push_back(build.concat({carried[result.carried.size()], element}, 0));
        } else if (loop_.variables[index].is_concatenated && !shape.empty() && !shape[0].known() &&
                   is_static({shape.begin() + 1, shape.end()})) {
          needs.ragged_shapes.emplace_back(index, shape);
        } else {
          result.pieces.push_back(build.unsqueeze(element, {0}));
          collected_.push_back(index);
        }
      } else {
        const PartialShape shape = as_tensor(build, after[index]).shape();
        needs.element_shapes.emplace_back(index, PartialShape(shape.begin() + 1, shape.end()));
      }
    }
    if (!needs.element_shapes.empty() || !needs.ragged_shapes.empty()) throw needs;
    return result;
  }

  /// Whether a list's only write appends to an empty list, or is at a variable that counts the iterations.
  bool is_next_place(const TensorList& list, const Values& carried, const Values& next) const {
    Value index = list.writes[0].index;
    if (!index) return is_number(list.length, 0);
    while (index.node->is(ops::Convert) || index.node->is(ops::Reshape) || index.node->is(ops::Unsqueeze)) {
      if (!is_integer(index.node->inputs[0].type())) return false;
      index = index.node->inputs[0];
    }
    const std::size_t place = std::ranges::find(carried, index) - carried.begin();
    if (place == carried.size() || !is_number(initial_[place], 0)) return false;
    const Node& sum = *next[place].node;
    return sum.is(ops::Add) && sum.inputs[0] == index && is_number(sum.inputs[1], 1);
  }

  const LayerSite& site_;
  const WhileLoop& loop_;
  Items variables_;
  /// The variables that the Loop carries, and their first values.
  std::vector<std::size_t> carried_;
  Values initial_;
  /// The lists that it gives pieces of.
  std::vector<std::size_t> collected_;
  /// The lists whose elements may differ in length, with their empty beginnings. The Loop carries what it has joined
  /// of each, since OpenVINO needs pieces of one size.
  std::map<std::size_t, Value> joined_;
};

}  // namespace

Items add_branches(const LayerSite& site, Value condition, const BuildBranch& then_branch,
                   const BuildBranch& else_branch) {
  // Only says which results are lists: its values may be of a body that is gone.
  Items kinds;
  const auto on_tensors = [&](const BuildBranch& branch) {
    return [&](BodyDraft& body) {
      kinds = branch(body);
      Values tensors;
      for (const Item& item : kinds) tensors.push_back(as_tensor(LayerBuilder(body.graph(), {site.name}), item));
      return tensors;
    };
  };
  const Values tensors = add_if(*site.graph, {site.name}, condition, on_tensors(then_branch), on_tensors(else_branch));
  if (tensors.size() != kinds.size()) fail("its branches give different numbers of values");
  Items results;
  for (const Value tensor : tensors) results.push_back(from_tensor(tensor, kinds[results.size()]));
  return results;
}

Items add_while(const LayerSite& site, const WhileLoop& loop) { return LoopBuilder(site, loop).run(); }

}  // namespace tercet::tensorflow
