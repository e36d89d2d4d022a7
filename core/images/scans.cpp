#include "core/images/scans.hpp"

#include <utility>

#include "core/passes/bodies.hpp"
#include "tercet/plugin/image_family.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet {
namespace {

thread_local Scans* in_use = nullptr;

std::pair<const std::byte*, std::size_t> place_of(const Tensor& tensor) {
  return {tensor.bytes().data(), tensor.bytes().size()};
}

}  // namespace

Scans::InUse::InUse(Scans& scans) : previous_(std::exchange(in_use, &scans)) {}
Scans::InUse::~InUse() { in_use = previous_; }

Scans::Scans(const Graph& graph) {
  passes::for_all_nodes(graph, [&](const Node& node) {
    if (node.is(ops::Constant)) answers_[place_of(node.output().known())];
  });
}

bool Scans::answer(const Tensor& weights, const std::string& question, const std::function<bool()>& scan) {
  const auto constant = answers_.find(place_of(weights));
  if (constant == answers_.end()) return scan();
  const std::scoped_lock lock(mutex_);
  std::map<std::string, bool>& answers = constant->second;
  if (!answers.contains(question)) answers.emplace(question, scan());
  return answers.at(question);
}

bool scan_once(const Tensor& weights, const std::string& question, const std::function<bool()>& scan) {
  return in_use != nullptr ? in_use->answer(weights, question, scan) : scan();
}

}  // namespace tercet
