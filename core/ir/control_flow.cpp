// Reads If, Loop and TensorIterator.
#include "tercet/plugin/control_flow.hpp"

#include <algorithm>
#include <map>

#include "core/ir/graph_reader.hpp"
#include "core/ir/spelling.hpp"
#include "core/ir/translations.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/state.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::ir {
namespace {

/// An entry of a port map.
struct Mapping {
  /// An input's index. Outputs count only by their order. Negative for none.
  std::int64_t external;
  /// The place of a Parameter or a Result in the body.
  std::size_t layer;
  std::string purpose;
  /// Of an input that is cut into a part for each iteration, or an output that is joined.
  std::optional<std::int64_t> axis;
  std::int64_t start, end, stride, part_size;
};

/// A body in the file, and how it is connected.
class BodySource {
 public:
  BodySource(LayerReader& layer, const char* body, const char* port_map)
      : layer_(layer), topology_(layer.source.xml.child(body)) {
    for (const pugi::xml_node entry : layer.source.xml.child(port_map).children("input")) {
      inputs.push_back(read_mapping(entry, "parameter"));
    }
    for (const pugi::xml_node entry : layer.source.xml.child(port_map).children("output")) {
      Mapping mapping = read_mapping(entry, "result");
      if (mapping.purpose == "execution_condition") condition = mapping.layer;
      if (mapping.external >= 0) outputs.push_back(std::move(mapping));
    }
    std::ranges::stable_sort(outputs, {}, &Mapping::external);
  }

  /// The place of the layer whose id `element` has under `key`.
  std::size_t place_of(pugi::xml_node element, const char* key, std::string_view type) const {
    const std::int64_t id = integer_of(element, key);
    const std::optional<std::size_t> place = topology_.find(id);
    if (!place || !topology_.layers()[*place].is(type)) fail("its body has no {} with id {}", type, id);
    const Layer& layer = topology_.layers()[*place];
    if (type == "result" && layer.inputs.size() != 1) fail("{}: it needs one input", layer.description());
    return *place;
  }

  /// Translates the layers that these Results need, and gives the Results' values. `given` are by Parameter.
  Values read(Graph& graph, const std::map<std::size_t, Value>& given, const std::vector<std::size_t>& results) const {
    GraphReader reader(topology_, layer_.reading, graph, [&](std::size_t place, LayerReader& parameter) {
      if (!given.contains(place)) fail("the port map gives it no input");
      return is_iteration(place) ? as_declared(parameter, given.at(place)) : given.at(place);
    });
    std::vector<Source> wanted(results.size());
    std::ranges::transform(results, wanted.begin(), [&](std::size_t place) { return source_of(place); });
    for (const std::size_t place : topology_.needed_for(wanted)) reader.read_layer(place);
    if (std::ranges::any_of(graph.nodes(), [](const Node* node) { return is_state_op(*node->op); })) {
      throw Unsupported("a variable inside a body is not supported");
    }
    Values values;
    for (const Source source : wanted) {
      if (!values.emplace_back(reader.value_of(source))) throw UnsupportedBody();
    }
    return values;
  }

  /// Zeros of the type and rank that the file declares for a Result.
  Value placeholder(std::size_t result) const {
    const Source source = source_of(result);
    const pugi::xml_node port = topology_.layers()[source.layer].outputs[source.output];
    Ints shape;
    for (const pugi::xml_node size : port.children("dim")) shape.push_back(std::max(size.text().as_llong(), 0LL));
    const ElementType type = parse_type(port.attribute("precision").value()).value_or(f32);
    return layer_.build.filled(layer_.build.integers(shape), layer_.reading.computed_type(type), 0);
  }

  std::vector<Mapping> inputs;
  /// In the order of the layer's outputs.
  std::vector<Mapping> outputs;
  /// The Result that says whether a Loop goes on.
  std::optional<std::size_t> condition;

 private:
  Source source_of(std::size_t result) const { return topology_.layers()[result].inputs.front(); }

  Mapping read_mapping(pugi::xml_node entry, std::string_view type) const {
    const auto number = [&](const char* key, std::int64_t fallback) {
      return entry.attribute(key).empty() ? fallback : integer_of(entry, key);
    };
    return {.external = integer_of(entry, "external_port_id"),
            .layer = place_of(entry, "internal_layer_id", type),
            .purpose = lower_case(entry.attribute("purpose").value()),
            .axis = entry.attribute("axis").empty() ? std::nullopt : std::optional(integer_of(entry, "axis")),
            .start = number("start", 0),
            .end = number("end", -1),
            .stride = number("stride", 1),
            .part_size = number("part_size", 1)};
  }

  bool is_iteration(std::size_t place) const {
    return std::ranges::any_of(
        inputs, [&](const Mapping& input) { return input.layer == place && input.purpose == "current_iteration"; });
  }

  static Value as_declared(LayerReader& parameter, Value iteration) {
    const Value number = parameter.build.convert(iteration, declared_type(parameter));
    return declared_shape(parameter).empty() ? number : parameter.build.unsqueeze(number, {0});
  }

  LayerReader& layer_;
  Topology topology_;
};

Values read_if(LayerReader& layer) {
  const auto branch = [&](const char* name, const char* port_map) -> BranchFunction {
    return [&layer, name, port_map](BodyDraft& draft) {
      const BodySource body(layer, name, port_map);
      std::map<std::size_t, Value> given;
      for (const Mapping& input : body.inputs) given[input.layer] = draft.capture(layer.input(input.external));
      std::vector<std::size_t> results(body.outputs.size());
      std::ranges::transform(body.outputs, results.begin(), &Mapping::layer);
      return body.read(draft.graph(), given, results);
    };
  };
  return add_if(layer.graph, {layer.source.name}, layer.input(0), branch("then_body", "then_port_map"),
                branch("else_body", "else_port_map"));
}

/// The number of parts that an input is cut into.
Value count_parts(const LayerBuilder& build, Value x, const Mapping& input) {
  const Dim size = x.shape()[normalize_axis(*input.axis, x.rank())];
  const auto [first, last] = input.stride > 0 ? std::pair(input.start, input.end) : std::pair(input.end, input.start);
  const bool is_whole = first == 0 && (last == -1 || size == last || size - 1 == last);
  if (!is_whole || input.part_size < 1 || (input.stride != input.part_size && input.stride != -input.part_size)) {
    throw Unsupported("parts of an input that overlap, or leave some of it out, are not supported");
  }
  return build.divide(build.size(x, *input.axis), build.integer(input.part_size));
}

Value part_at(const LayerBuilder& build, Value x, const Mapping& input, Value iteration) {
  // A negative index counts from the end.
  const Value first =
      build.multiply(input.stride > 0 ? iteration : build.add(iteration, 1.0), build.integer(input.stride));
  const Value offsets = build.count_to(build.integer(input.part_size));
  return build.gather(x, build.add(first, offsets), *input.axis);
}

/// Reads a Loop or a TensorIterator. The trip count and the condition may be null.
class LoopReader {
 public:
  explicit LoopReader(LayerReader& layer) : layer_(layer), body_(layer, "body", "port_map") {
    std::map<std::size_t, std::size_t> back_edges;
    for (const pugi::xml_node edge : layer.source.xml.child("back_edges").children("edge")) {
      back_edges[body_.place_of(edge, "to-layer", "parameter")] = body_.place_of(edge, "from-layer", "result");
    }
    for (const Mapping& input : body_.inputs) {
      if (input.axis || !input.purpose.empty() || !back_edges.contains(input.layer)) continue;
      carried_inputs_[input.layer] = initial_.size();
      carry(back_edges[input.layer], layer.input(input.external));
    }
    for (const Mapping& output : body_.outputs) {
      // The last iteration's value is carried, though no iteration reads it.
      if (!output.axis && std::ranges::count(results_, output.layer) == 0)
        carry(output.layer, body_.placeholder(output.layer));
    }
    for (const Mapping& output : body_.outputs) {
      if (output.axis) results_.push_back(output.layer);
    }
    if (body_.condition) results_.push_back(*body_.condition);
  }

  Values read(Value trip_count, Value condition) const {
    const LayerBuilder& build = layer_.build;
    if (trip_count) trip_count = build.as_scalar(build.convert(trip_count, i64));
    for (const Mapping& input : body_.inputs) {
      if (!input.axis) continue;
      const Value parts = count_parts(build, layer_.input(input.external), input);
      trip_count = trip_count ? build.select(build.apply(ops::Less, trip_count, 0.0), parts,
                                             build.apply(ops::Minimum, trip_count, parts))
                              : parts;
    }
    if (!trip_count) trip_count = build.integer(1);
    const Values results = add_loop(
        layer_.graph, {layer_.source.name}, trip_count, condition, initial_,
        [&](BodyDraft& draft, Value iteration, const Values& carried) { return step(draft, iteration, carried); });

    Values outputs;
    std::size_t next_joined = initial_.size();
    for (const Mapping& output : body_.outputs) {
      outputs.push_back(output.axis ? exchanged(build, directed(build, results[next_joined++], output), output)
                                    : results[std::ranges::find(results_, output.layer) - results_.begin()]);
    }
    return outputs;
  }

 private:
  void carry(std::size_t result, Value first) {
    results_.push_back(result);
    initial_.push_back(first);
  }

  /// Exchanges the axis along which the file joins an output with ours, the first.
  static Value exchanged(const LayerBuilder& build, Value x, const Mapping& output) {
    const std::int64_t axis = normalize_axis(*output.axis, x.rank());
    Ints order = axis_range(0, x.rank());
    std::swap(order[0], order[axis]);
    return axis == 0 ? x : build.transpose(x, order);
  }

  /// Pieces are put in reverse order by turning each of them around, and then the whole.
  static Value directed(const LayerBuilder& build, Value x, const Mapping& output) {
    return output.stride < 0 ? build.reverse(x, 0) : x;
  }

  LoopStep step(BodyDraft& draft, Value iteration, const Values& carried) const {
    const LayerBuilder build(draft.graph(), {layer_.source.name});
    std::map<std::size_t, Value> given;
    for (const Mapping& input : body_.inputs) {
      if (input.purpose == "current_iteration") {
        given[input.layer] = iteration;
      } else if (carried_inputs_.contains(input.layer)) {
        given.emplace(input.layer, carried[carried_inputs_.at(input.layer)]);
      } else {
        const Value whole = draft.capture(layer_.input(input.external));
        given.emplace(input.layer, input.axis ? part_at(build, whole, input, iteration) : whole);
      }
    }
    const Values results = body_.read(draft.graph(), given, results_);
    LoopStep step{body_.condition ? results.back() : Value{}, {results.begin(), results.begin() + std::ssize(carried)}};
    for (const Mapping& output : body_.outputs) {
      if (!output.axis) continue;
      const Value piece = results[carried.size() + step.pieces.size()];
      step.pieces.push_back(directed(build, exchanged(build, piece, output), output));
    }
    return step;
  }

  LayerReader& layer_;
  BodySource body_;
  Values initial_;
  /// The place among the carried values, by Parameter.
  std::map<std::size_t, std::size_t> carried_inputs_;
  /// The Results of the carried values, then of the pieces, then of the condition.
  std::vector<std::size_t> results_;
};

constexpr Translation translations[] = {
    {"If", 8, read_if},
    {"Loop", 5, [](LayerReader& layer) { return LoopReader(layer).read(layer.input(0), layer.input(1)); }},
    {"TensorIterator", 1, [](LayerReader& layer) { return LoopReader(layer).read({}, {}); }},
};

}  // namespace

std::span<const Translation> control_flow_translations() { return translations; }

}  // namespace tercet::ir
