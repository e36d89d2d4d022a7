// The part of Scope that enters functions, branches and loops.
#include <algorithm>

#include "model_optimizer/tensorflow/scope.hpp"
#include "model_optimizer/tensorflow_ops/recurrence.hpp"

namespace tercet::tensorflow {
namespace {

/// Keras 2 marks the functions that hold its plain LSTM and GRU, so their loops can be one op each. They take the
/// sequence, the states, both kernels and the bias; one with a mask takes more. Empty for any other function.
Items as_recurrent_layer(const LayerSite& site, const SourceGraph& function, const Items& arguments) {
  const Operation header{site, {}, function.settings};
  const std::string kind = header.text("api_implements", "");
  const std::size_t state_count = kind.starts_with("lstm_") ? 2 : kind.starts_with("gru_") ? 1 : 0;
  if (state_count == 0 || arguments.size() != 4 + state_count || function.results.size() != 3 + state_count ||
      !header.has("go_backwards") || header.flag("time_major", true)) {
    return {};
  }
  Values inputs;
  for (const Item& argument : arguments) inputs.push_back(as_tensor(site, argument));
  Recurrence layer{state_count == 2 ? Recurrence::Cell::lstm : Recurrence::Cell::gru, inputs[state_count + 1],
                   inputs[state_count + 2], inputs.back()};
  if (layer.cell == Recurrence::Cell::gru) {
    layer.recurrent_bias = site.gather(inputs.back(), site.integer(1), 0);
    layer.bias = site.gather(inputs.back(), site.integer(0), 0);
  }
  layer.initial_states.assign(inputs.begin() + 1, inputs.end() - 3);
  layer.goes_backwards = header.flag("go_backwards");
  const RecurrentResults run = run_recurrence(site, inputs[0], layer);
  Items results{run.last_output, layer.goes_backwards ? site.reverse(run.sequence, 1) : run.sequence};
  results.insert(results.end(), run.states.begin(), run.states.end());
  return results;
}

Items captured(BodyDraft& body, std::span<const Item> items) {
  Items inside;
  for (const Item& item : items) inside.push_back(capture(body, item));
  return inside;
}

}  // namespace

Items Scope::call(const SourceGraph& function, Graph& graph, const std::string& prefix, const Items& arguments,
                  UnsupportedLayers& refusals) {
  if (arguments.size() != function.argument_count) {
    fail("it gives {} arguments to a function that takes {}", arguments.size(), function.argument_count);
  }
  spend_on_layer(prefix, function.nodes.size() + function.results.size());
  std::ranges::for_each(function.nodes, check_changes_nothing);
  Scope inner(translation_, function, graph, refusals, prefix, depth_ + 1);
  for (std::size_t index = 0; index < arguments.size(); ++index) inner.bind({index, 0}, arguments[index]);
  return inner.evaluate(function.results);
}

Items Scope::call_in_body(const std::string& function, Graph& graph, const std::string& prefix,
                          const Items& arguments) {
  UnsupportedLayers refusals;
  Items results = call(translation_.model.function(function), graph, prefix, arguments, refusals);
  refusals.check(body_is_refused);
  return results;
}

Items Scope::translate_call(const SourceNode& node, const LayerSite& site, const Items& inputs) {
  const SourceGraph& function = translation_.model.function(Operation{site, {}, node.settings}.text("f"));
  Items results = as_recurrent_layer(site, function, inputs);
  if (!results.empty()) return results;
  // Keras names a function's layers in full, and the calls around them all alike.
  const bool is_nameless = node.name == "StatefulPartitionedCall" || node.name == "PartitionedCall";
  return call(function, graph_, is_nameless ? prefix_ : site.name + "/", inputs, refusals_);
}

/// An If, or a Case as a chain of them. A Case's last branch also takes every index that is out of range.
Items Scope::translate_choice(const SourceNode& node, const LayerSite& site, const Items& inputs) {
  if (inputs.empty() || !inputs[0].value) fail("it has no condition");
  const Operation op{site, {}, node.settings};
  const bool is_case = node.op.ends_with("Case");
  const std::vector<std::string> branches =
      is_case ? node.texts : std::vector{op.text("then_branch"), op.text("else_branch")};
  if (branches.empty()) fail("it has no branches");
  const std::function<Items(const LayerSite&, const Items&, std::size_t)> choose =
      [&](const LayerSite& at, const Items& given, std::size_t first) {
        const auto run = [&](Graph& graph, const Items& all) {
          return call_in_body(branches[first], graph, site.name + "/", {all.begin() + 1, all.end()});
        };
        if (first + 1 == branches.size()) return run(*at.graph, given);
        const Value selector = given[0].value;
        return add_branches(
            at, is_case ? at.apply(ops::Equal, selector, static_cast<double>(first)) : selector,
            [&](BodyDraft& body) { return run(body.graph(), captured(body, given)); },
            [&](BodyDraft& body) { return choose({body.graph(), site.name}, captured(body, given), first + 1); });
      };
  return choose(site, inputs, 0);
}

Items Scope::translate_while(std::size_t index, const LayerSite& site, const Items& inputs) {
  const Operation op{site, {}, source_.nodes[index].settings};
  const SourceGraph& body = translation_.model.function(op.text("body"));
  const auto part = [&](std::string_view role) {
    return [&, role](Graph& graph, BodyDraft*, const Items& variables) {
      return call_in_body(op.text(role), graph, site.name + "/", variables);
    };
  };
  WhileLoop loop{.condition = part("cond"), .step = part("body")};
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    const bool is_fixed = place < body.results.size() && body.origin(body.results[place]) == Port{place, 0};
    loop.variables.push_back({inputs[place], is_fixed, regions_.concatenated.contains({index, place})});
  }
  return add_while(site, loop);
}

Items Scope::evaluate_inside(const std::vector<Port>& ports, Graph& graph, BodyDraft* body,
                             const std::map<Port, Item>& given) {
  UnsupportedLayers refusals;
  Scope inner(translation_, source_, graph, refusals, prefix_, depth_ + 1);
  inner.outer_ = this;
  inner.body_ = body;
  inner.given_ = given;
  Items results = inner.evaluate(ports);
  refusals.check(body_is_refused);
  return results;
}

std::optional<std::size_t> Scope::constant_side(const CondRegion& cond) {
  const Value predicate = find(cond.predicate)->value;
  if (!predicate || !predicate.node->is(ops::Constant) || predicate.known().size() != 1) return std::nullopt;
  return to_integers(predicate.known())[0] != 0 ? 1 : 0;
}

Items Scope::translate_cond(std::size_t index, const LayerSite& site) {
  const auto& [cond, place] = regions_.conds.at(index);
  if (const std::optional<std::size_t> side = constant_side(*cond)) return {*find(cond->results[*side][place])};
  for (const std::size_t merge : cond->merges) results_[merge] = {};
  const auto branch = [&](std::size_t side) {
    return [&, side](BodyDraft& body) { return evaluate_inside(cond->results[side], body.graph(), &body, {}); };
  };
  const Items results = add_branches(site, as_tensor(site, *find(cond->predicate)), branch(1), branch(0));
  for (std::size_t other = 0; other < results.size(); ++other) results_[cond->merges[other]] = {results[other]};
  return {results[place]};
}

Items Scope::translate_frame(std::size_t index, const LayerSite& site) {
  const auto& [frame, place] = regions_.loops.at(index);
  const auto part = [&](const std::vector<Port>& ports) {
    return [&, ports](Graph& graph, BodyDraft* body, const Items& variables) {
      std::map<Port, Item> given;
      for (const Item& variable : variables) given.emplace(Port{frame->variables[given.size()].merge, 0}, variable);
      return evaluate_inside(ports, graph, body, given);
    };
  };
  WhileLoop loop;
  std::vector<Port> next;
  for (const LoopRegion::Variable& variable : frame->variables) {
    const SourceNode& source = source_[source_.origin(variable.next)];
    const bool is_fixed = source.op == "Switch" && source.input(0).node == variable.merge;
    const auto is_concatenated = [&](std::size_t exit) { return regions_.concatenated.contains({exit, 0}); };
    loop.variables.push_back({*find(variable.initial), is_fixed, std::ranges::any_of(variable.exits, is_concatenated)});
    next.push_back(variable.next);
    for (const std::size_t exit : variable.exits) results_[exit] = {};
  }
  loop.condition = part({*frame->condition});
  loop.step = part(next);
  const Items finals = add_while(site, loop);
  for (std::size_t other = 0; other < finals.size(); ++other) {
    for (const std::size_t exit : frame->variables[other].exits) results_[exit] = {finals[other]};
  }
  return {finals[place]};
}

}  // namespace tercet::tensorflow
