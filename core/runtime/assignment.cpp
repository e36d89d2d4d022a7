#include "core/runtime/assignment.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "core/graph/bodies.hpp"
#include "core/runtime/resident_weights.hpp"
#include "core/runtime/subgraph.hpp"
#include "tercet/plugin/movement.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet {
namespace {

/// Sets of nodes that are joined by values.
class Islands {
 public:
  explicit Islands(std::size_t nodes) : parents_(nodes) { std::iota(parents_.begin(), parents_.end(), 0); }

  std::size_t of(std::size_t node) {
    while (parents_[node] != node) node = parents_[node] = parents_[parents_[node]];
    return node;
  }
  void join(std::size_t a, std::size_t b) { parents_[of(a)] = of(b); }

 private:
  std::vector<std::size_t> parents_;
};

class Assigner {
 public:
  Assigner(const Graph& graph, std::span<const Node* const> nodes, const Target& target)
      : nodes_(nodes),
        target_(target),
        readers_(graph),
        assignments_(graph.nodes().size()),
        pinned_(graph.nodes().size()) {}

  std::vector<Assignment> run() {
    for (const Node* node : nodes_) choose_device(*node);
    for (std::size_t member = 0; member < target_.members.size(); member = end_of_row(member)) spread_from(member);
    do {
      for (const Node* node : nodes_) choose_level(*node);
    } while (pass_on_stranded_views() || pass_on_light_islands());
    return std::move(assignments_);
  }

 private:
  static bool is_computed(Value value) { return !value.known() && !value.node->is(ops::Parameter); }
  bool follows_from_shapes(Value value) const { return value.known() || assignments_[value.node->index].from_shapes; }

  void add_reason(Assignment& assignment, std::size_t member, std::string_view reason) const {
    if (!assignment.reason.empty()) assignment.reason += "; ";
    if (target_.members.size() > 1) assignment.reason += target_.members[member].info.name + ": ";
    assignment.reason += reason;
  }

  std::optional<std::size_t> affinity_of(const Node& node) const {
    for (const std::string& layer : node.layers) {
      if (const auto found = target_.affinity.find(layer); found != target_.affinity.end()) return found->second;
    }
    return std::nullopt;
  }

  /// The first member from `first` up to `end` that takes the node.
  Assignment first_taker(const Node& node, Assignment assignment, std::size_t first, std::size_t end) const {
    for (assignment.member = first; assignment.member < end; ++assignment.member) {
      const std::string reason = target_.members[assignment.member].refusal(node, readers_);
      if (reason.empty()) return assignment;
      add_reason(assignment, assignment.member, reason);
    }
    assignment.member = first;
    assignment.refused = true;
    return assignment;
  }

  void choose_device(const Node& node) {
    Assignment& assignment = assignments_[node.index];
    if (has_bodies(*node.op)) {
      assignment = {
          .member = Target::host, .alone = node.index + 1, .reason = "core steers it, and devices run its body"};
    } else if (node.is(ops::ShapeOf) ||
               std::ranges::all_of(node.inputs, [&](Value input) { return follows_from_shapes(input); })) {
      assignment.from_shapes = true;
    } else if (node.op->sized_by_data) {
      assignment = {.member = Target::host, .reason = "the size of its output depends on its data"};
    } else if (const std::optional<std::size_t> member = affinity_of(node)) {
      assignment = first_taker(node, {.reason = "by its affinity"}, *member, *member + 1);
      pinned_[node.index] = true;
    } else {
      assignment = first_taker(node, {}, 0, target_.members.size());
      const auto leaves_rest = [](const Target::Member& other) { return other.device->leaves_rest_to_core(); };
      if (assignment.refused && !target_.must_run_all && std::ranges::any_of(target_.members, leaves_rest)) {
        assignment = {.member = Target::host, .reason = assignment.reason};
      }
    }
  }

  /// The member after this one and after the FPGAs that follow it, if it is one.
  std::size_t end_of_row(std::size_t member) const {
    std::size_t end = member + 1;
    while (target_.members[member].image && end < target_.members.size() && target_.members[end].image) ++end;
    return end;
  }

  /// Deals out the layers whose weights stay on chip over a row of FPGAs, which all have one image. Any other node
  /// goes as far along the row as its inputs have come.
  void spread_from(std::size_t first) {
    const std::size_t devices = end_of_row(first) - first;
    if (devices == 1) return;
    const auto may_move = [&](const Node& node) {
      const Assignment& assignment = assignments_[node.index];
      return assignment.member == first && !assignment.from_shapes && !assignment.refused && !pinned_[node.index];
    };
    std::vector<const Node*> keepers;
    std::vector<double> shares;
    for (const Node* node : nodes_) {
      const double share = may_move(*node) ? target_.members[first].image->resident_share(*node) : 0;
      if (share == 0) continue;
      keepers.push_back(node);
      shares.push_back(share);
    }
    std::vector<std::size_t> steps(assignments_.size());
    for (std::size_t place = 0; const std::size_t step : balance_shares(shares, devices)) {
      steps[keepers[place++]->index] = step;
    }
    for (const Node* node : nodes_) {
      std::size_t& step = steps[node->index];
      for (const Value input : node->inputs) step = std::max(step, steps[input.node->index]);
      if (step == 0 || !may_move(*node)) continue;
      add_reason(assignments_[node->index], first, "its room for weights that stay on chip is taken");
      assignments_[node->index].member += step;
    }
  }

  void choose_level(const Node& node) {
    Assignment& assignment = assignments_[node.index];
    if (assignment.from_shapes) {
      PartKey latest;
      for (const Value input : node.inputs) latest = std::max(latest, assignments_[input.node->index].part());
      assignment.member = std::get<1>(latest) == Target::host ? 0 : std::get<1>(latest);
    }
    assignment.level = 0;
    for (std::size_t place = 0; place < node.inputs.size(); ++place) {
      const Value input = node.inputs[place];
      if (!is_computed(input)) continue;
      const Assignment& source = assignments_[input.node->index];
      const bool decides_a_size = !source.from_shapes && std::ranges::count(node.op->shape_inputs, place) != 0;
      const bool is_apart = source.member != assignment.member || source.alone != assignment.alone;
      assignment.level = std::max(assignment.level, source.level + (is_apart || decides_a_size ? 1 : 0));
    }
  }

  /// A part as a graph of its own, with the shape arithmetic that leads to it.
  Subgraph graph_of(std::vector<const Node*> part) const {
    const auto is_outside = [&, key = assignments_[part.front()->index].part()](const Node* reader) {
      return assignments_[reader->index].part() != key;
    };
    std::vector<Value> outputs;
    for (const Node* node : part) {
      for (std::size_t port = 0; port < node->outputs.size(); ++port) {
        const Value value = node->output(port);
        if (readers_.is_output(value) || std::ranges::any_of(readers_.of(value), is_outside)) outputs.push_back(value);
      }
    }
    std::set<const Node*> arithmetic;
    for (std::size_t next = 0; next < part.size(); ++next) {
      for (const Value input : part[next]->inputs) {
        if (assignments_[input.node->index].from_shapes && arithmetic.insert(input.node).second)
          part.push_back(input.node);
      }
    }
    std::ranges::sort(part, {}, &Node::index);
    return extract_subgraph(part, outputs);
  }

  /// An image may take a reshape or a transpose only for the sake of a layer that has since gone to another part.
  /// Such a node goes to a later member, or else to core, whatever its affinity. Gives whether any moved.
  bool pass_on_stranded_views() {
    std::map<PartKey, std::vector<const Node*>> parts;
    for (const Node* node : nodes_) {
      const Assignment& assignment = assignments_[node->index];
      if (assignment.from_shapes || assignment.refused || assignment.member == Target::host) continue;
      if (target_.members[assignment.member].image) parts[assignment.part()].push_back(node);
    }
    bool moved = false;
    for (const auto& [key, nodes] : parts) {
      if (std::ranges::none_of(nodes, [](const Node* node) { return is_view_or_transpose(*node); })) continue;
      const std::size_t member = std::get<1>(key);
      const Subgraph part = graph_of(nodes);
      const Readers readers(part.graph);
      for (const Node* copy : part.graph.nodes()) {
        const Node& node = *part.origin(copy->output()).node;
        Assignment& assignment = assignments_[node.index];
        if (!is_view_or_transpose(*copy) || assignment.from_shapes) continue;
        const std::string reason = target_.members[member].refusal(*copy, readers);
        if (reason.empty()) continue;
        add_reason(assignment, member, reason);
        assignment = first_taker(node, assignment, end_of_row(member), target_.members.size());
        if (assignment.refused) assignment = {.member = Target::host, .reason = assignment.reason};
        moved = true;
      }
    }
    return moved;
  }

  /// Moves nodes off a device with its own memory, where none that they are joined to there is a convolution or
  /// a matrix product. Gives whether any moved.
  bool pass_on_light_islands() {
    if (target_.members.size() == 1) return false;
    Islands islands(assignments_.size());
    for (const Node* node : nodes_) {
      for (const Value input : node->inputs) {
        if (follows_from_shapes(input) || !is_computed(input)) continue;
        if (assignments_[input.node->index].part() == assignments_[node->index].part())
          islands.join(input.node->index, node->index);
      }
    }
    std::vector<bool> worthwhile(assignments_.size());
    for (const Node* node : nodes_) {
      if (node->op->macs || pinned_[node->index]) worthwhile[islands.of(node->index)] = true;
    }

    bool moved = false;
    for (const Node* node : nodes_) {
      Assignment& assignment = assignments_[node->index];
      if (assignment.from_shapes || assignment.refused || assignment.member == Target::host) continue;
      if (worthwhile[islands.of(node->index)] || !target_.members[assignment.member].info.has_own_memory) continue;
      Assignment next = assignment;
      add_reason(next, assignment.member, "no convolution or matrix product runs beside it there");
      next = first_taker(*node, next, end_of_row(assignment.member), target_.members.size());
      if (next.refused) continue;
      assignment = next;
      moved = true;
    }
    return moved;
  }

  std::span<const Node* const> nodes_;
  const Target& target_;
  Readers readers_;
  std::vector<Assignment> assignments_;
  std::vector<bool> pinned_;
};

}  // namespace

std::vector<Assignment> assign_nodes(const Graph& graph, std::span<const Node* const> nodes, const Target& target) {
  return Assigner(graph, nodes, target).run();
}

}  // namespace tercet
