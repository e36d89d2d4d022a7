#include <algorithm>
#include <set>

#include "model_optimizer/common/along_axes.hpp"
#include "model_optimizer/kaldi/translator.hpp"
#include "tercet/plugin/budget.hpp"
#include "tercet/plugin/control_flow.hpp"

namespace tercet::kaldi {

/// A group as a loop. Frames that are less than its delay apart do not depend on each other, so each iteration takes
/// a block of them. All that does not depend on the recurrence, such as an LSTM's product with its input, is computed
/// before the loop for all frames at once.
class Translator::Recurrence {
 public:
  Recurrence(Translator& outer, const Group& group)
      : outer_(outer),
        group_(group),
        name_(outer.nnet_.nodes[group.nodes.front()].name),
        build_(outer.graph_, {name_}),
        block_(std::abs(group.delay) / group.frames.step),
        count_(build_.size(outer.times(build_, group.frames), 0)),
        iterations_(build_.divide(build_.add(count_, block_ - 1.0), block_ * 1.0)) {
    for (std::size_t reader = 0; reader < outer.nnet_.nodes.size(); ++reader) {
      for (const Part& part : outer.nnet_.nodes[reader].input) {
        spend(Resource::steps, part.terms.size() + 1);
        for (const Summand& term : part.terms) note_reader(reader, term);
      }
    }
    for (const std::size_t node : outer.nnet_.outputs) {
      if (is_inside(node)) results_.insert(node);
    }
  }

  void add() {
    std::vector<Value> zeros;
    zeros.reserve(history_rows_.size());
    for (const auto& [node, rows] : history_rows_) {
      zeros.push_back(build_.constant(Tensor::zeros(f32, {rows, outer_.nnet_.nodes[node].component.output_dim})));
    }
    const std::vector<Value> outputs =
        add_loop(outer_.graph_, {name_}, iterations_, {}, zeros,
                 [this](BodyDraft& body, Value iteration, const std::vector<Value>& carried) {
                   return step(body, iteration, carried);
                 });
    std::size_t port = zeros.size();
    for (const std::size_t node : results_) {
      const Value rows = outputs[port++];
      outer_.values_[node] =
          in_running_order(crop(build_, rows, {0}, build_.integers({0}), build_.unsqueeze(count_, {0})));
    }
  }

 private:
  bool is_inside(std::size_t node) const { return &outer_.schedule_.group_of(node) == &group_; }
  std::int64_t rows_back(const Summand& term) const { return std::abs(term.offset) / group_.frames.step; }
  Value in_running_order(Value rows) const { return group_.delay > 0 ? build_.reverse(rows, 0) : rows; }

  void note_reader(std::size_t reader, const Summand& term) {
    if (!is_inside(term.node)) return;
    if (!is_inside(reader)) {
      results_.insert(term.node);
    } else if (term.offset != 0) {
      history_rows_[term.node] = std::max(history_rows_[term.node], rows_back(term));
    }
  }

  /// One iteration's block of rows that were computed before the loop.
  Rows block_of(const LayerBuilder& inner, const Rows& rows) const {
    if (!rows.is_timed) return {body_->capture(rows.value)};
    Value all = in_running_order(rows.value);
    if (block_ > 1) all = pad_to_size(build_, all, 0, build_.multiply(iterations_, block_ * 1.0));
    return {inner.gather(body_->capture(build_.reshape(all, {-1, block_, known_size(rows.value, 1)})), iteration_, 0),
            true};
  }

  Value node_in_body(const NnetNode& node) const {
    const LayerBuilder before(outer_.graph_, {node.name});
    const LayerBuilder inner(body_->graph(), {node.name});
    const auto read_before = [&](const Summand& term) { return outer_.read(before, term, group_.frames); };
    const auto read_inside = [&](const Summand& term) -> Rows {
      if (!is_inside(term.node)) return block_of(inner, read_before(term));
      if (term.offset == 0) return {current_.at(term.node), true};
      const std::int64_t start = history_rows_.at(term.node) - rows_back(term);
      return {inner.slice(histories_.at(term.node), 0, start, start + block_), true};
    };
    const bool is_affine = !node.component.apply;
    std::vector<Rows> early(node.input.size());
    std::vector<Rows> late(node.input.size());
    for (std::size_t index = 0; index < node.input.size(); ++index) {
      const Part& part = node.input[index];
      if (is_affine && std::ranges::none_of(part.terms, [&](const Summand& term) { return is_inside(term.node); })) {
        early[index] = sum_terms(before, part, read_before);
      } else {
        late[index] = sum_terms(inner, part, read_inside);
      }
    }
    if (!is_affine) return apply_component(inner, node, late);
    const Rows known{apply_component(before, node, early), std::ranges::any_of(early, &Rows::is_timed)};
    return add_products(inner, node, late, known.value ? block_of(inner, known).value : Value{});
  }

  LoopStep step(BodyDraft& body, Value iteration, const std::vector<Value>& carried) {
    body_ = &body;
    iteration_ = iteration;
    auto next = carried.begin();
    for (const auto& [node, rows] : history_rows_) histories_[node] = *next++;
    for (const std::size_t node : group_.nodes) current_[node] = node_in_body(outer_.nnet_.nodes[node]);

    const LayerBuilder inner(body.graph(), {name_});
    LoopStep result;
    for (const auto& [node, rows] : history_rows_) {
      const Value now = current_.at(node);
      result.carried.push_back(
          rows == block_ ? now : inner.concat({inner.slice(histories_.at(node), 0, block_, rows), now}, 0));
    }
    for (const std::size_t node : results_) result.pieces.push_back(current_.at(node));
    return result;
  }

  Translator& outer_;
  const Group& group_;
  std::string name_;
  LayerBuilder build_;
  std::int64_t block_;
  Value count_;
  Value iterations_;
  /// How far back each node is read, in rows.
  std::map<std::size_t, std::int64_t> history_rows_;
  /// The nodes that are read outside the group.
  std::set<std::size_t> results_;

  BodyDraft* body_ = nullptr;
  Value iteration_;
  std::map<std::size_t, Value> histories_;
  std::map<std::size_t, Value> current_;
};

void Translator::add_recurrence(const Group& group) { Recurrence(*this, group).add(); }

}  // namespace tercet::kaldi
