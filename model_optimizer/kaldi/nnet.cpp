#include "model_optimizer/kaldi/nnet.hpp"

#include <algorithm>

#include "model_optimizer/common/network.hpp"
#include "model_optimizer/common/settings.hpp"
#include "tercet/plugin/budget.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::kaldi {
namespace {

constexpr std::size_t max_nnet_nodes = 10'000;
constexpr std::size_t max_parts = 4096;
constexpr std::int64_t max_offset = 10'000;

struct ConfigLine {
  std::string kind;
  Settings settings{};
};

/// "KIND key=value key=value", where a value may hold blanks.
ConfigLine parse_line(std::string_view text) {
  ConfigLine line{std::string(text.substr(0, text.find_first_of(" \t")))};
  for (std::size_t sign = text.rfind('='); sign != std::string_view::npos; sign = text.rfind('=')) {
    const std::string_view before = trimmed(text.substr(0, sign));
    const std::size_t start = before.find_last_of(" \t") + 1;
    line.settings.add(std::string(before.substr(start)), std::string(trimmed(text.substr(sign + 1))));
    text = before.substr(0, start);
  }
  return line;
}

class NnetReader {
 public:
  explicit NnetReader(const ModelFile& file) : file_(file) {
    for (std::string_view text = file.config; !text.empty();) {
      const std::string_view whole = text.substr(0, text.find_first_of("\r\n"));
      text.remove_prefix(std::min(whole.size() + 1, text.size()));
      if (const std::string_view line = trimmed(whole.substr(0, whole.find('#'))); !line.empty()) add_line(line);
    }
  }

  Nnet read(std::vector<std::string> outputs) {
    if (outputs.empty()) outputs = lines_.contains("output") ? std::vector<std::string>{"output"} : output_nodes_;
    if (outputs.empty()) fail("the model has no outputs");
    for (const std::string& name : outputs) {
      if (!lines_.contains(name)) fail_as_no_output(name, output_nodes_);
      if (!places_.contains(name)) nnet_.outputs.push_back(place_of(name));
    }
    nnet_.context_nodes = nnet_.outputs;
    if (lines_.contains("output")) nnet_.context_nodes.push_back(place_of("output"));
    for_each_node(&NnetReader::describe);
    for_each_node(&NnetReader::check_dims);
    return std::move(nnet_);
  }

 private:
  void add_line(std::string_view text) {
    if (lines_.size() == max_nnet_nodes) fail("the model is past the limit of {} nodes", max_nnet_nodes);
    const ConfigLine line = parse_line(text);
    const std::string name = line.settings.text("name", "");
    if (name.empty() || !line.kind.ends_with("-node")) fail("'{}' is no node with a name", text.substr(0, 200));
    if (!lines_.emplace(name, line).second) fail("there are two nodes '{}'", name);
    if (line.kind == "output-node") output_nodes_.push_back(name);
  }

  std::size_t place_of(const std::string& name) {
    if (!lines_.contains(name)) fail("it reads '{}', which the model does not have", name);
    const auto [entry, is_new] = places_.emplace(name, nnet_.nodes.size());
    if (is_new) nnet_.nodes.push_back({name, lines_.at(name).kind});
    return entry->second;
  }

  /// A step may add nodes, so it works on a copy.
  void for_each_node(void (NnetReader::*step)(NnetNode&)) {
    UnsupportedLayers refusals;
    for (std::size_t index = 0; index < places_.size(); ++index) {
      NnetNode node = nnet_.nodes[index];
      try {
        (this->*step)(node);
      } catch (const Error& error) {
        refusals.add(node.name, node.op, error.what());
      }
      nnet_.nodes[index] = std::move(node);
    }
    refusals.check(model_is_refused);
  }

  void describe(NnetNode& node) {
    const Settings& settings = lines_.at(node.name).settings;
    if (node.is_input()) {
      node.component.output_dim = settings.count("dim");
      return;
    }
    const StoredComponent* stored = nullptr;
    if (node.op == "component-node") {
      const auto found = file_.components.find(settings.text("component"));
      if (found == file_.components.end()) fail("the model has no component '{}'", settings.text("component"));
      stored = &found->second;
      node.op = stored->type;
      spend(Resource::steps, stored->fields.size());
    }
    std::vector<Part> parts = parse_descriptor(settings.text(node.op == "dim-range-node" ? "input-node" : "input"));
    for (Part& part : parts) {
      for (Summand& term : part.terms) term.node = place_of(term.name);
    }
    node.component = stored != nullptr ? make_component(*stored, file_.is_binary) : range_of(node, settings);
    if (parts.size() * node.component.taps.size() > max_parts)
      fail("its input is past the limit of {} parts", max_parts);
    for (const Component::Tap& tap : node.component.taps) {
      for (const Part& part : parts) node.input.push_back(at_tap(part, tap));
    }
  }

  /// An output node takes all of its input.
  static Component range_of(const NnetNode& node, const Settings& settings) {
    if (node.op == "output-node") return {0, 0, [](const LayerBuilder&, Value x) { return x; }};
    if (node.op != "dim-range-node") fail("this kind of node is not supported");
    const std::int64_t start = settings.integer("dim-offset");
    const std::int64_t dim = settings.count("dim");
    return {0, dim, [=](const LayerBuilder& build, Value x) {
              if (start < 0 || start + dim > x.shape()[1].value())
                fail("its range is outside its input {}", to_string(x.shape()));
              return build.slice(x, 1, start, start + dim);
            }};
  }

  static Part at_tap(Part part, const Component::Tap& tap) {
    if (tap.is_optional && (part.terms.size() > 1 || part.constant != 0))
      fail("padding a Sum in time is not supported");
    for (Summand& term : part.terms) {
      spend(Resource::bytes, sizeof part + sizeof term + term.name.size());
      term.offset += tap.offset;
      term.is_optional = term.is_optional || tap.is_optional;
      if (std::abs(term.offset) > max_offset) fail("an offset is past the limit of {} frames", max_offset);
    }
    return part;
  }

  void check_dims(NnetNode& node) {
    std::int64_t total = 0;
    for (Part& part : node.input) {
      for (const Summand& term : part.terms) {
        const std::int64_t dim = nnet_.nodes[term.node].component.output_dim;
        if (dim == 0) fail("it reads '{}', which is an output node", term.name);
        if (part.dim != 0 && part.dim != dim) fail("it adds '{}' of dimension {} to {}", term.name, dim, part.dim);
        part.dim = dim;
      }
      if (part.dim < 1) fail("a constant has dimension {}", part.dim);
      total += part.dim;
    }
    const std::int64_t needed = node.component.input_dim * std::ssize(node.component.taps);
    if (needed != 0 && needed != total) fail("its component takes dimension {}, but its input has {}", needed, total);
  }

  const ModelFile& file_;
  std::map<std::string, ConfigLine> lines_;
  std::vector<std::string> output_nodes_;
  std::map<std::string, std::size_t> places_;
  Nnet nnet_;
};

}  // namespace

Nnet read_nnet(const ModelFile& file, std::vector<std::string> outputs) {
  return NnetReader(file).read(std::move(outputs));
}

}  // namespace tercet::kaldi
