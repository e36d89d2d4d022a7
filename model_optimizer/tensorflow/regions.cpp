#include "model_optimizer/tensorflow/regions.hpp"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "model_optimizer/common/layer_order.hpp"
#include "tercet/plugin/control_flow.hpp"

namespace tercet::tensorflow {
namespace {

std::string frame_of(const SourceNode& enter) {
  const auto frame = enter.settings.find("frame_name");
  if (frame == enter.settings.end()) fail("layer '{}' names no frame", enter.name);
  return to_string(frame->second);
}

Members<LoopRegion> find_loops(const SourceGraph& graph) {
  std::unordered_map<std::string, std::shared_ptr<LoopRegion>> frames;
  const auto frame = [&](const SourceNode& enter) -> const std::shared_ptr<LoopRegion>& {
    return frames.try_emplace(frame_of(enter), std::make_shared<LoopRegion>()).first->second;
  };
  Members<LoopRegion> members;
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    const SourceNode& node = graph.nodes[index];
    if (node.op == "Enter") frame(node)->entries.push_back(node.input(0));
    if (node.op != "Merge" || node.inputs.size() != 2) continue;
    const SourceNode& enter = graph[node.inputs[0]];
    const SourceNode& next = graph[node.inputs[1]];
    if (enter.op != "Enter" || next.op != "NextIteration") continue;
    members[index] = {frame(enter), frame(enter)->variables.size()};
    frame(enter)->variables.push_back({index, enter.input(0), next.input(0)});
  }
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    if (graph.nodes[index].op != "Exit") continue;
    const SourceNode& fork = graph[graph.nodes[index].input(0)];
    if (fork.op != "Switch" || graph[fork.input(0)].op != "Merge" || !members.contains(fork.input(0).node)) continue;
    const auto [loop, place] = members.at(fork.input(0).node);
    loop->condition = fork.input(1);
    loop->variables[place].exits.push_back(index);
    members[index] = {loop, place};
  }
  return members;
}

/// Every node after those that it reads, but for the edges that close loops.
std::vector<std::size_t> running_order(const SourceGraph& graph) {
  std::vector<LayerLinks> links;
  std::vector<std::string_view> names;
  for (const SourceNode& node : graph.nodes) {
    links.push_back({node.name, node.op, {}, {node.name}});
    names.emplace_back(node.name);
    for (const Port input : node.inputs) {
      if (!graph[input].op.ends_with("NextIteration")) links.back().reads.emplace_back(graph[input].name);
    }
    for (const std::size_t control : node.controls) links.back().reads.emplace_back(graph.nodes[control].name);
  }
  return order_layers(links, names);
}

class CondFinder {
 public:
  CondFinder(const SourceGraph& graph, const Members<LoopRegion>& loops)
      : graph_(graph), branches_(graph.nodes.size(), &top_) {
    for (const std::size_t index : running_order(graph)) {
      const SourceNode& node = graph.nodes[index];
      const Branch*& own = branches_[index];
      for (const Port input : node.inputs) own = deeper(own, branch_of(input));
      for (const std::size_t control : node.controls) own = deeper(own, branches_[control]);
      if (node.op == "Switch" && graph[node.input(1)].op != "LoopCond") add_fork(index);
      if (node.op == "Merge" && !loops.contains(index) && node.inputs.size() == 2) add_merge(index);
    }
    for (const auto& [key, cond] : conds_) find_entries(*cond);
  }

  Members<CondRegion> members;

 private:
  /// One side of a cond, which a node runs in if anything that it reads does.
  struct Branch {
    const Branch* outer = nullptr;
    int depth = 0;
    Port predicate{};
    bool side = false;
  };

  static const Branch* deeper(const Branch* a, const Branch* b) { return b->depth > a->depth ? b : a; }

  const Branch* branch_of(Port port) const {
    const auto fork = forks_.find(port.node);
    return fork == forks_.end() ? branches_[port.node] : &fork->second[port.index == 0 ? 0 : 1];
  }

  void add_fork(std::size_t index) {
    const Branch* const outer = branches_[index];
    const Port predicate = graph_.origin(graph_.nodes[index].input(1));
    forks_[index] = {{{outer, outer->depth + 1, predicate, false}, {outer, outer->depth + 1, predicate, true}}};
  }

  /// Conds may share a predicate, so those of one are told apart by their scopes' names.
  void add_merge(std::size_t index) {
    const SourceNode& node = graph_.nodes[index];
    const Branch& first = *branch_of(node.inputs[0]);
    const Branch& second = *branch_of(node.inputs[1]);
    if (first.depth == 0 || first.depth != second.depth || first.predicate != second.predicate ||
        first.side == second.side)
      return;
    branches_[index] = first.outer;
    std::shared_ptr<CondRegion>& cond = conds_[{first.predicate, node.name.substr(0, node.name.rfind('/'))}];
    if (!cond) cond = std::make_shared<CondRegion>(first.predicate);
    members[index] = {cond, cond->merges.size()};
    cond->merges.push_back(index);
    cond->results[first.side ? 1 : 0].push_back(node.inputs[0]);
    cond->results[second.side ? 1 : 0].push_back(node.inputs[1]);
  }

  void find_entries(CondRegion& cond) const {
    const int depth = branches_[cond.merges[0]]->depth;
    if (depth >= max_nesting) fail("branches are nested past the limit of {} levels", max_nesting);
    std::unordered_set<std::size_t> seen;
    std::deque<Port> open(cond.results[0].begin(), cond.results[0].end());
    open.insert(open.end(), cond.results[1].begin(), cond.results[1].end());
    for (; !open.empty(); open.pop_front()) {
      const Port port = open.front();
      if (branch_of(port)->depth <= depth) {
        cond.entries.push_back(port);
      } else if (seen.insert(port.node).second) {
        open.insert(open.end(), graph_[port].inputs.begin(), graph_[port].inputs.end());
      }
    }
  }

  const SourceGraph& graph_;
  const Branch top_;
  std::vector<const Branch*> branches_;
  std::unordered_map<std::size_t, std::array<Branch, 2>> forks_;
  std::map<std::pair<Port, std::string>, std::shared_ptr<CondRegion>> conds_;
};

}  // namespace

Regions find_regions(const SourceGraph& graph) {
  Regions regions;
  for (const SourceNode& node : graph.nodes) {
    if (node.op == "TensorArrayConcatV3") regions.concatenated.insert(graph.origin(node.input(1)));
    if (node.op.starts_with("TensorListConcat")) regions.concatenated.insert(graph.origin(node.input(0)));
  }
  if (std::ranges::count(graph.nodes, "Merge", &SourceNode::op) == 0) return regions;
  regions.loops = find_loops(graph);
  regions.conds = CondFinder(graph, regions.loops).members;
  return regions;
}

}  // namespace tercet::tensorflow
