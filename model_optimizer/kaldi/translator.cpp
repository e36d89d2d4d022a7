#include "model_optimizer/kaldi/translator.hpp"

#include "model_optimizer/common/along_axes.hpp"
#include "model_optimizer/common/network.hpp"

namespace tercet::kaldi {

Translator::Translator(const Nnet& nnet, std::int64_t subsampling, Graph& graph)
    : nnet_(nnet),
      subsampling_(subsampling),
      graph_(graph),
      schedule_(make_schedule(nnet, subsampling)),
      values_(nnet.nodes.size()) {
  for (const Group& group : schedule_.groups) {
    if (group.frames.step == 0) continue;
    const std::size_t index = group.nodes.front();
    const NnetNode& node = nnet.nodes[index];
    try {
      if (node.is_input()) {
        add_input(index);
      } else if (group.delay != 0) {
        add_recurrence(group);
      } else {
        const LayerBuilder build(graph, {node.name});
        values_[index] = apply_component(build, node, parts_of(build, node, group.frames));
      }
    } catch (const Error& error) {
      fail("{}: {}", describe_layer(node.name, node.op), cause_of(error, node.name));
    }
  }
}

Value Translator::output(std::size_t node) const {
  return read(LayerBuilder(graph_, {nnet_.nodes[node].name}), {.node = node}, {0, 0, subsampling_}).value;
}

/// Frames outside the utterance repeat its first or last.
void Translator::add_input(std::size_t index) {
  const NnetNode& node = nnet_.nodes[index];
  const Group& group = schedule_.group_of(index);
  const Value x = values_[index] =
      graph_.add_input({node.name}, {f32, {group.is_timed ? Dim() : 1, node.component.output_dim}});
  if (!group.is_timed) return;
  const LayerBuilder build(graph_, {node.name});
  const Value last = build.subtract(build.size(x, 0), 1.0);
  if (!last_output_) last_output_ = build.scale(build.divide(last, subsampling_ * 1.0), subsampling_ * 1.0);
  if (subsampling_ > 1 || group.frames != Frames{0, 0, 1}) {
    values_[index] = build.gather(x, build.clamp(times(build, group.frames), 0.0, last), 0);
  }
}

std::vector<Rows> Translator::parts_of(const LayerBuilder& build, const NnetNode& node, const Frames& frames) const {
  std::vector<Rows> parts;
  parts.reserve(node.input.size());
  for (const Part& part : node.input) {
    parts.push_back(sum_terms(build, part, [&](const Summand& term) { return read(build, term, frames); }));
  }
  return parts;
}

Rows Translator::read(const LayerBuilder& build, const Summand& term, const Frames& frames) const {
  const Group& source = schedule_.group_of(term.node);
  if (!source.is_timed) return {values_[term.node]};
  const Frames wanted{frames.first + term.offset, frames.last + term.offset, frames.step};
  const std::int64_t skipped = (wanted.first - source.frames.first) / source.frames.step;
  const std::int64_t dropped = (source.frames.last - wanted.last) / source.frames.step;
  // Only IfDefined reaches past the start of a recurrence.
  Value rows = pad_with(build, values_[term.node], {std::max<std::int64_t>(-skipped, 0), 0},
                        {std::max<std::int64_t>(-dropped, 0), 0}, 0);
  rows = stride_over(build, rows, 0, std::max<std::int64_t>(skipped, 0), dropped > 0 ? -dropped : INT64_MAX,
                     wanted.step / source.frames.step);
  if (!term.is_optional || (wanted.first >= source.earliest && wanted.last <= source.latest)) return {rows, true};
  const Value time = build.unsqueeze(times(build, wanted), {1});
  const Value is_defined = build.apply(ops::LogicalAnd, build.apply(ops::GreaterEqual, time, source.earliest * 1.0),
                                       build.apply(ops::LessEqual, time, build.add(last_output_, source.latest * 1.0)));
  return {build.select(is_defined, rows, 0.0), true};
}

Value Translator::times(const LayerBuilder& build, const Frames& frames) const {
  return build(ops::Range,
               {build.integer(frames.first), build.add(last_output_, frames.last + 1.0), build.integer(frames.step)},
               {{"output_type", i64}});
}

}  // namespace tercet::kaldi
