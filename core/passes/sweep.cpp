#include "core/passes/sweep.hpp"

#include <unordered_map>
#include <utility>

#include "core/passes/constant_folding.hpp"
#include "core/passes/graph_copy.hpp"
#include "core/passes/matching.hpp"
#include "core/passes/twins.hpp"

namespace tercet::passes {
namespace {

/// How often a replacement is itself offered to the rules. What is left waits for the next sweep.
constexpr int max_rounds = 8;

bool can_stand_for(Value replacement, Value root) {
  const auto keeps = [](Dim size, Dim root_size) { return !root_size.known() || size == root_size; };
  return replacement.type() == root.type() && std::ranges::equal(replacement.shape(), root.shape(), keeps);
}

/// Which nodes feed a rounding or a comparison through nothing but elementwise ops and data movement.
std::vector<bool> find_exact_nodes(const Graph& graph) {
  using namespace ops;
  std::vector<bool> is_exact(graph.nodes().size());
  for (std::size_t index = is_exact.size(); index-- > 0;) {
    const Node& node = *graph.nodes()[index];
    const bool is_step = is_one_of(node, {&Floor, &Ceiling, &Round, &Sign, &Mod, &FloorMod, &Equal, &NotEqual, &Less,
                                          &LessEqual, &Greater, &GreaterEqual}) ||
                         (node.is(Convert) && !is_float(node.output().type()));
    const bool passes_on = is_exact[index] && (is_view(node) || is_one_of(node, {&Transpose, &Concat, &Slice}) ||
                                               is_one_of(node, unary_ops()) || is_one_of(node, broadcasting_ops()));
    if (!is_step && !passes_on) continue;
    for (const Value input : node.inputs) is_exact[input.node->index] = true;
  }
  return is_exact;
}

class Sweep {
 public:
  Sweep(const Graph& source, const Stage& stage)
      : source_(source),
        stage_(stage),
        copy_(source),
        source_uses_(count_uses(source)),
        constants_(source.value_count()),
        successors_(source.nodes().size()),
        is_exact_(find_exact_nodes(source)),
        twins_(source.nodes().size()) {
    for (const Rule& rule : stage.rules) {
      for (const Op* op : rule.ops) rules_[op].push_back(&rule);
    }
  }

  Draft run(Nodes homes) {
    for (const Node* node : source_.nodes()) {
      if (node->is(ops::Parameter)) {
        const Node& input = copy_.copy(*node);
        track_new_nodes();
        uses(input.output()) = source_uses_[node->output().id()];
      } else if (is_used(*node, source_uses_) && !try_fold(*node)) {
        rewrite(*node);
      }
    }
    for (const GraphPort& output : source_.outputs()) image(output.value);
    for (const Node*& home : homes) home = home != nullptr ? last_heir(successors_[home->index]) : nullptr;
    return {copy_.finish(), std::move(homes), patched_};
  }

 private:
  std::size_t& uses(Value value) { return uses_[value.id()]; }

  void track_new_nodes() {
    const Nodes& nodes = copy_.graph().nodes();
    for (std::size_t index = heirs_.size(); index < nodes.size(); ++index) facts_.learn(*nodes[index]);
    heirs_.resize(nodes.size());
    uses_.resize(copy_.graph().value_count());
  }

  Value add_constant(const Tensor& tensor, const Node& origin) {
    const Node*& twin = twins_.slot(tensor);
    if (twin == nullptr) twin = copy_.graph().add_constant(tensor, {origin.name()}).node;
    track_new_nodes();
    return twin->output();
  }

  /// A constant enters the new graph only here, when a node that stays needs it. So the steps of a folded chain
  /// are freed one by one.
  Value image(Value original) {
    if (!copy_.image(original)) {
      const Value constant = add_constant(std::exchange(constants_[original.id()], {}), *original.node);
      copy_.bind(original, constant);
      uses(constant) += source_uses_[original.id()];
    }
    return copy_.image(original);
  }

  const Tensor& known(Value original) const {
    const Value value = copy_.image(original);
    return value ? value.known() : constants_[original.id()];
  }

  bool try_fold(const Node& node) {
    std::vector<Tensor> outputs;
    if (is_known(node)) {
      for (const TensorInfo& output : node.outputs) outputs.push_back(output.value);
    } else {
      std::vector<Tensor> inputs;
      for (const Value input : node.inputs) {
        if (!known(input)) return false;
        inputs.push_back(known(input));
      }
      const bool is_transposed_matrix =
          node.is(ops::Transpose) && order_of(node) == matrix_transposition(node.output().rank());
      if (is_transposed_matrix && stage_.keeps_transposed_weights) return false;
      outputs = fold(node, inputs);
      if (outputs.empty()) return false;
      for (const Value input : node.inputs) drop_source_use(input);
    }
    std::ranges::move(outputs, constants_.begin() + static_cast<std::ptrdiff_t>(node.first_value_id));
    return true;
  }

  void drop_source_use(Value original) {
    if (const Value value = copy_.image(original)) {
      --uses(value);
    } else if (--source_uses_[original.id()] == 0) {
      constants_[original.id()] = {};
    }
  }

  void rewrite(const Node& original) {
    std::vector<Value> inputs = original.inputs;
    for (Value& input : inputs) input = image(input);
    const Node* node = &copy_.graph().add(*original.op, std::move(inputs), original.attributes, {original.name()});
    track_new_nodes();
    successors_[original.index] = node;
    std::vector<Value> results;
    for (std::size_t port = 0; port < node->outputs.size(); ++port) {
      results.push_back(node->output(port));
      uses(results.back()) = source_uses_[original.output(port).id()];
    }

    for (int round = 0; round < max_rounds && !try_merge(*node, results); ++round) {
      const std::size_t first_new = heirs_.size();
      const Value replacement = try_rules(*node, {facts_, uses_, is_exact_[original.index]});
      if (!replacement) break;
      results = {replacement};
      if (replacement.node->index < first_new) break;
      node = replacement.node;
    }
    for (std::size_t port = 0; port < std::min(results.size(), original.outputs.size()); ++port) {
      copy_.bind(original.output(port), results[port]);
    }
  }

  /// Replaces the node by constants, or by an earlier node that computes the same.
  bool try_merge(const Node& node, std::vector<Value>& results) {
    if (node.is(ops::Constant)) return true;
    const Node* twin = nullptr;
    if (!is_known(node)) {
      const Node*& slot = twins_.slot(node, facts_);
      if (slot == nullptr || !is_used(*slot, uses_)) {
        slot = &node;
        return false;
      }
      twin = slot;
    }
    results.resize(node.outputs.size());
    for (std::size_t port = 0; port < results.size(); ++port) {
      results[port] = twin != nullptr ? twin->output(port) : add_constant(node.outputs[port].value, node);
      uses(results[port]) += std::exchange(uses(node.output(port)), 0);
    }
    for (const Node* dead : release(node)) heirs_[dead->index] = results[0].node;
    return true;
  }

  /// The replacement of the root's first output, or null.
  Value try_rules(const Node& root, const Context& context) {
    const auto rules = rules_.find(root.op);
    if (rules == rules_.end()) return {};
    for (std::size_t port = 1; port < root.outputs.size(); ++port) {
      if (uses(root.output(port)) > 0) return {};
    }
    for (const Rule* rule : rules->second) {
      const Proposal patch = rule->propose(root, context);
      if (!patch || !is_enclosed(patch->absorbed, root)) continue;
      if (const Value replacement = apply(*patch, root)) return replacement;
    }
    return {};
  }

  /// Whether only the root and these nodes themselves use them.
  bool is_enclosed(Nodes absorbed, const Node& root) {
    std::ranges::sort(absorbed, {}, &Node::index);
    absorbed.erase(std::unique(absorbed.begin(), absorbed.end()), absorbed.end());
    std::size_t outside = 0;
    const auto discount_reads = [&](const Node& reader) {
      for (const Value input : reader.inputs) {
        if (std::ranges::binary_search(absorbed, input.node->index, {}, &Node::index)) --outside;
      }
    };
    for (const Node* node : absorbed) {
      for (std::size_t port = 0; port < node->outputs.size(); ++port) outside += uses(node->output(port));
      discount_reads(*node);
    }
    discount_reads(root);
    return outside == 0;
  }

  Value apply(const Patch& patch, const Node& root) {
    const std::size_t first_new = heirs_.size();
    const Node& main = patch.main != nullptr ? *patch.main : root;
    const Value replacement = patch.build(PatchBuilder(copy_.graph(), main));
    track_new_nodes();
    if (!can_stand_for(replacement, root.output())) return {};

    uses(replacement) += std::exchange(uses(root.output()), 0);
    std::unordered_map<std::string_view, const Node*> namesakes;
    for (std::size_t index = heirs_.size(); index-- > first_new;) {
      const Node* node = copy_.graph().nodes()[index];
      if (!is_used(*node, uses_) || node->inputs.empty()) continue;
      for (const Value input : node->inputs) ++uses(input);
      if (node->is(*main.op) || !namesakes.contains(node->name())) namesakes[node->name()] = node;
    }
    const Node* main_heir = namesakes.try_emplace(main.name(), replacement.node).first->second;
    for (const Node* dead : release(root)) {
      heirs_[dead->index] = namesakes.try_emplace(dead->name(), main_heir).first->second;
    }
    patched_ = true;
    return replacement;
  }

  /// Takes back the uses made by a node that has none left. Returns it, and the nodes that die with it.
  Nodes release(const Node& node) {
    Nodes dead{&node};
    for (std::size_t next = 0; next < dead.size(); ++next) {
      for (const Value input : dead[next]->inputs) {
        --uses(input);
        if (!input.node->inputs.empty() && !is_used(*input.node, uses_)) dead.push_back(input.node);
      }
    }
    return dead;
  }

  /// The node that in the end stands for the layers of `node`. Shortens the way for the next search.
  const Node* last_heir(const Node* node) {
    const Node* last = node;
    while (last != nullptr && heirs_[last->index] != nullptr) last = heirs_[last->index];
    while (node != last) node = std::exchange(heirs_[node->index], last);
    return last;
  }

  const Graph& source_;
  const Stage& stage_;
  std::unordered_map<const Op*, std::vector<const Rule*>> rules_;
  GraphCopy copy_;

  // By the source's values and nodes.
  std::vector<std::size_t> source_uses_;
  std::vector<Tensor> constants_;
  Nodes successors_;
  std::vector<bool> is_exact_;

  // By the new graph's. Uses count the source's readers that are yet to be copied.
  std::vector<std::size_t> uses_;
  Nodes heirs_;
  SizeFacts facts_;
  Twins twins_;
  bool patched_ = false;
};

}  // namespace

Draft sweep(const Graph& source, const Nodes& homes, const Stage& stage) { return Sweep(source, stage).run(homes); }

}  // namespace tercet::passes
