#include "model_optimizer/kaldi/schedule.hpp"

#include <algorithm>
#include <numeric>

#include "model_optimizer/common/layer_order.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::kaldi {
namespace {

/// Further than any offsets can add up to.
constexpr std::int64_t far = std::int64_t{1} << 40;
constexpr std::size_t none = SIZE_MAX;

std::vector<Summand> terms_of(const NnetNode& node) {
  std::vector<Summand> terms;
  for (const Part& part : node.input) terms.insert(terms.end(), part.terms.begin(), part.terms.end());
  return terms;
}

[[noreturn]] void refuse(const NnetNode& node, std::string_view cause) {
  fail("{}: {}", describe_layer(node.name, node.op), cause);
}

/// Tarjan's search for the nodes that depend on each other. It finds each group after those that the group reads.
class GroupFinder {
 public:
  explicit GroupFinder(const Nnet& nnet) : nnet_(nnet), visited_(nnet.nodes.size(), none) {
    schedule.places = visited_;
  }

  /// Gives the earliest visit of an open node that this one leads to.
  std::size_t visit(std::size_t node) {
    if (visited_[node] != none) return schedule.places[node] == none ? visited_[node] : none;
    const std::size_t height = open_.size();
    std::size_t earliest = visited_[node] = visits_++;
    open_.push_back(node);
    for (const Part& part : nnet_.nodes[node].input) {
      for (const Summand& term : part.terms) earliest = std::min(earliest, visit(term.node));
    }
    if (earliest < visited_[node]) return earliest;
    schedule.groups.push_back({{open_.begin() + height, open_.end()}});
    for (; open_.size() > height; open_.pop_back()) schedule.places[open_.back()] = schedule.groups.size() - 1;
    return none;
  }

  Schedule schedule;

 private:
  const Nnet& nnet_;
  std::vector<std::size_t> visited_;
  std::vector<std::size_t> open_;
  std::size_t visits_ = 0;
};

/// Finds a group's delay, and puts its nodes in the order of one frame.
void order_recurrence(const Nnet& nnet, const Schedule& schedule, Group& group) {
  std::vector<LayerLinks> links;
  std::vector<std::string_view> names;
  for (const std::size_t index : group.nodes) {
    const NnetNode& node = nnet.nodes[index];
    links.push_back({node.name, node.op, {}, {node.name}});
    names.emplace_back(node.name);
    for (const Summand& term : terms_of(node)) {
      if (&schedule.group_of(term.node) != &group) continue;
      if (term.offset == 0) {
        links.back().reads.emplace_back(nnet.nodes[term.node].name);
        continue;
      }
      if (!term.is_optional) refuse(node, "it depends on its own other frames without IfDefined");
      if (term.offset * group.delay < 0) refuse(node, "its recurrence looks both back and ahead");
      group.delay = std::gcd(group.delay, term.offset) * (term.offset < 0 ? -1 : 1);
    }
  }
  std::vector<std::size_t> order = order_layers(links, names);
  for (std::size_t& index : order) index = group.nodes[index];
  group.nodes = order;
}

/// For an input with no context around it.
void find_reach(const Nnet& nnet, const Schedule& schedule, Group& group) {
  const NnetNode& first = nnet.nodes[group.nodes.front()];
  const bool is_features = first.is_input() && first.name != "ivector";
  group.is_timed = is_features || group.delay != 0;
  group.earliest = is_features ? 0 : -far;
  group.latest = is_features ? 0 : far;
  for (const std::size_t index : group.nodes) {
    for (const Summand& term : terms_of(nnet.nodes[index])) {
      const Group& source = schedule.group_of(term.node);
      if (!source.is_timed) continue;
      if (term.fixes_time) refuse(nnet.nodes[index], "ReplaceIndex and Round are supported only on the i-vector");
      group.is_timed = true;
      if (term.is_optional || &source == &group) continue;
      group.earliest = std::max(group.earliest, source.earliest - term.offset);
      group.latest = std::min(group.latest, source.latest - term.offset);
    }
  }
  if (group.delay != 0 && group.earliest < -far / 2) refuse(first, "its recurrence has no first frame");
}

/// Makes `frames` the smallest regular run that holds `more` too.
void include(Frames& frames, const Frames& more) {
  if (frames.step == 0) frames = more;
  frames = {std::min(frames.first, more.first), std::max(frames.last, more.last),
            std::gcd(std::gcd(frames.step, more.step), frames.first - more.first)};
}

/// A recurrence starts where Kaldi's does: at the first frame that can be computed.
void start_recurrence(Group& group) {
  auto& [first, last, step] = group.frames;
  step = std::gcd(step, group.delay);
  const auto steps_within = [&step](std::int64_t distance) { return (Dim(distance) / step).value() * step; };
  if (group.delay < 0) {
    first -= steps_within(first - group.earliest);
    last = std::max(last, first);
  } else {
    last += steps_within(group.latest - last);
    first = std::min(first, last);
  }
}

}  // namespace

Schedule make_schedule(const Nnet& nnet, std::int64_t subsampling) {
  GroupFinder finder(nnet);
  for (const std::size_t node : nnet.context_nodes) finder.visit(node);
  Schedule schedule = std::move(finder.schedule);
  for (Group& group : schedule.groups) {
    order_recurrence(nnet, schedule, group);
    find_reach(nnet, schedule, group);
  }

  std::int64_t left_context = 0;
  std::int64_t right_context = 0;
  for (const std::size_t node : nnet.context_nodes) {
    left_context = std::max(left_context, schedule.group_of(node).earliest);
    right_context = std::max(right_context, -schedule.group_of(node).latest);
  }
  for (const std::size_t node : nnet.outputs)
    include(schedule.groups[schedule.places[node]].frames, {0, 0, subsampling});
  for (auto group = schedule.groups.rbegin(); group != schedule.groups.rend(); ++group) {
    group->earliest -= left_context;
    group->latest += right_context;
    if (group->frames.step == 0) continue;
    if (group->delay != 0) start_recurrence(*group);
    const auto [first, last, step] = group->frames;
    for (const std::size_t node : group->nodes) {
      for (const Summand& term : terms_of(nnet.nodes[node])) {
        Group& source = schedule.groups[schedule.places[term.node]];
        if (&source != &*group) include(source.frames, {first + term.offset, last + term.offset, step});
      }
    }
  }
  return schedule;
}

}  // namespace tercet::kaldi
