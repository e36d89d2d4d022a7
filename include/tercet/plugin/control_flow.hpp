#pragma once

#include <functional>
#include <unordered_map>

#include "tercet/plugin/graph.hpp"

// Branches and loops. Core runs them itself, and gives devices their bodies as graphs of their own.
namespace tercet {

namespace ops {
/// (condition, the inputs of then_body, the inputs of else_body) -> the outputs of the body that ran. The two bodies
/// give the same types and ranks.
extern const Op If;
/// (trip count, condition, carried values, fixed values) -> carried values, joined values; body, carried (a count).
/// The body takes the number of the iteration as an i64 scalar, the carried values and the fixed values. It gives
/// whether to go on, the next carried values, and the pieces of the joined values, which are concatenated along
/// axis 0. A negative trip count sets no limit. Carried values and pieces may change their sizes as the loop goes.
extern const Op Loop;
}  // namespace ops

/// How deep bodies may lie in one another.
inline constexpr int max_nesting = 16;

/// A branch or a loop's body while it is being built. Nodes go in with `LayerBuilder(draft.graph(), layers)`.
class BodyDraft {
 public:
  /// Throws past `max_nesting`. With `hides_sizes`, what is captured has only its rank.
  explicit BodyDraft(bool hides_sizes = false);
  BodyDraft(const BodyDraft&) = delete;
  BodyDraft& operator=(const BodyDraft&) = delete;
  ~BodyDraft();

  Graph& graph() { return graph_; }
  /// The body's value for one of the graph directly around it. Constants and what follows from shapes stay known.
  Value capture(Value outer);

  /// The outer values that the body's inputs stand for, after any that were added to `graph()` directly.
  const std::vector<Value>& captured() const { return captured_; }
  Body finish(const std::vector<Value>& outputs);

 private:
  Value capture(Value outer, int& copies_left);

  Graph graph_;
  bool hides_sizes_;
  std::vector<Value> captured_;
  std::unordered_map<std::size_t, Value> images_;
};

/// Builds a branch and gives its results. It is called again, with sizes hidden, if it throws.
using BranchFunction = std::function<std::vector<Value>(BodyDraft& body)>;

/// `condition` has one element, of any type. A constant one leaves only its branch. Where the branches differ in
/// rank, the one that the present shapes choose stays, or else the one of lower rank, with a check that fails a
/// request that needs the other.
std::vector<Value> add_if(Graph& graph, const Layers& layers, Value condition, const BranchFunction& then_branch,
                          const BranchFunction& else_branch);

/// What one iteration gives, as values of the body.
struct LoopStep {
  /// One element, of any type. Null always goes on.
  Value goes_on{};
  /// Of the types and ranks that came in.
  std::vector<Value> carried{};
  /// Concatenated along axis 0 over the iterations: unsqueeze a piece to stack it.
  std::vector<Value> pieces{};
};

/// Builds a loop's body, once. The carried values have the first iteration's sizes, and are then reshaped to
/// whatever later ones need. Capture what does not change, so that constants stay constant.
using StepFunction = std::function<LoopStep(BodyDraft& body, Value iteration, const std::vector<Value>& carried)>;

/// Gives the last carried values, then the joined ones. `trip_count` and `condition`, which says whether to start,
/// have one element each, or are null. To scan a tensor, capture it and gather at `iteration`.
std::vector<Value> add_loop(Graph& graph, const Layers& layers, Value trip_count, Value condition,
                            const std::vector<Value>& initial, const StepFunction& step);

std::vector<Value> outputs_of(const Node& node);

}  // namespace tercet
