#include <algorithm>
#include <array>

#include "model_optimizer/onnx/control_flow.hpp"

namespace tercet::onnx {
namespace {

class IfTranslation {
 public:
  explicit IfTranslation(const Control& control) : control_(control), layer_(control.layer) {}

  Bindings run(Value condition) {
    if (const Tensor choice = layer_.fixed(condition)) {
      if (choice.type() != boolean || choice.size() != 1) fail("the condition must be one boolean");
      Scope& scope = control_.scope;
      Scope inner{scope.destination, scope.opset, layer_.full_name + "/", scope.arguments, &scope};
      const SourceGraph& branch = source_of(choice.data<bool>()[0] ? 0 : 1);
      return control_.translator.translate(branch, branch.outputs, inner);
    }

    Values results;
    try {
      results = add_if(
          layer_.destination, {layer_.full_name}, condition, [&](BodyDraft& draft) { return branch(0, draft); },
          [&](BodyDraft& draft) { return branch(1, draft); });
    } catch (const RefusedBody&) {
      refusals_[0].insert(refusals_[0].end(), refusals_[1].begin(), refusals_[1].end());
      throw RefusedBody(refusals_[0]);
    }
    Bindings outputs;
    std::span rest(results);
    for (std::size_t port = 0; !rest.empty(); ++port) {
      const auto found = sequences_.find(port);
      if (found == sequences_.end()) {
        outputs.push_back({rest.front()});
        rest = rest.subspan(1);
        continue;
      }
      const Passage& passage = found->second;
      if (rest.size() < packed_count(passage.join_axis)) fail("only one of its branches gives a sequence");
      outputs.push_back(holding({{unpack(layer_.build, rest, passage.join_axis)}, passage.earlier}));
      rest = rest.subspan(packed_count(passage.join_axis));
    }
    return outputs;
  }

 private:
  /// How an output that is a sequence leaves the branches.
  struct Passage {
    std::shared_ptr<EarlierElements> earlier;
    JoinAxis join_axis;
    /// Of the packed values, once a branch has given elements.
    std::vector<TensorInfo> packed{};
  };

  const SourceGraph& source_of(std::size_t side) const {
    return layer_.graph(side == 0 ? "then_branch" : "else_branch");
  }

  Values branch(std::size_t side, BodyDraft& draft, bool is_scouting = false) {
    Bindings outputs;
    try {
      outputs = control_.translate_body(source_of(side), draft, {}, control_.scope);
      refusals_[side].clear();
    } catch (const RefusedBody& refused) {
      if (refusals_[side].empty()) refusals_[side] = refused.refusals;
      throw;
    }
    Values values;
    for (std::size_t port = 0; port < outputs.size(); ++port) {
      if (!outputs[port].sequence) {
        values.push_back(tensor_of(outputs[port]));
      } else if (!outputs[port].sequence->parts.empty() || !is_scouting) {
        append(values, packed(side, draft, *outputs[port].sequence, port));
      }
    }
    return values;
  }

  Values packed(std::size_t side, BodyDraft& draft, const Sequence& sequence, std::size_t port) {
    Passage& passage =
        sequences_.try_emplace(port, sequence.earlier, control_.join_axis_of(sequence, port)).first->second;
    if (passage.earlier != sequence.earlier)
      Sequence{{}, passage.earlier ? passage.earlier : sequence.earlier}.require_whole();
    const LayerBuilder build = control_.builder(draft);
    if (sequence.parts.empty() && passage.packed.empty()) {
      // Only the other branch can tell the elements' type and rank.
      BodyDraft scout;
      branch(1 - side, scout, true);
    }
    Values values;
    if (!sequence.parts.empty() || passage.packed.empty()) {
      values = pack(build, sequence, passage.join_axis);
      passage.packed.clear();
      for (const Value value : values) passage.packed.push_back({value.type(), value.shape()});
      return values;
    }
    for (const TensorInfo& info : passage.packed) {
      Shape shape(info.shape.size());
      std::transform(info.shape.begin() + 1, info.shape.end(), shape.begin() + 1,
                     [](Dim size) { return size.value_or(0); });
      values.push_back(build.constant(Tensor(info.type, shape)));
    }
    return values;
  }

  const Control& control_;
  const Layer& layer_;
  std::array<std::vector<Refusal>, 2> refusals_;
  /// By output.
  std::map<std::size_t, Passage> sequences_;
};

}  // namespace

Bindings translate_if(const Control& control, Value condition) { return IfTranslation(control).run(condition); }

}  // namespace tercet::onnx
