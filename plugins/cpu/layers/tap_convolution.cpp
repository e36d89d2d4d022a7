#include <algorithm>

#include "plugins/cpu/layers/convolution.hpp"
#include "plugins/cpu/layers/product.hpp"
#include "plugins/cpu/layers/sliding_window.hpp"
#include "plugins/cpu/simd/scaling.hpp"

namespace tercet::cpu {
namespace {

/// With fewer channels, a tap's sums are too short to be worth storing.
constexpr Index least_channels = 64;
/// What starting and storing each tap's sums costs, and the short tiles at the ends of lines.
constexpr double overhead = 1.12;
/// Words of the input in one block of pixels, which stay in the second level cache.
constexpr Index block_words = 120'000;

/// Adds up one product for each tap, over the pixels at which that tap is inside the input.
class TapStep {
 public:
  TapStep(Planner& planner, const PackedWeights& weights)
      : layout_(weights.layout),
        words_(weights.words.data<float>().data()),
        x_(channels_last_input(planner)),
        window_(resolve_window(*planner.layer().op, planner.operands())),
        out_(planner, Layout::matrix(channels_last(4)), false),
        pixels_(x_.shape[0] * element_count(window_.output)),
        stride_(layout_.sum(0).row_stride()) {
    const Index threads = planner.threads();
    const Index most_rows = std::min(block_words / stride_, max_block_rows);
    if (shares_out_columns(pixels_, layout_.panels().total_columns(), threads))
      shares_ = std::min(threads, layout_.panels().count());
    blocks_ = std::min(round_up(ceil_div(pixels_, most_rows), ceil_div(threads, shares_)), pixels_);
    for (Index row = 0; row < most_rows; ++row) scaled_offsets_.push_back(row * stride_);
    if (layout_.is_scaled()) planner.reserve_scratch(most_rows * stride_ * sizeof(float));
  }

  void operator()(const Frame& frame) const {
    frame.workers.for_each(blocks_ * shares_, [&](Index task, int worker) {
      const Span pixels = Span{0, pixels_}.part(task / shares_, blocks_);
      const Span panels = Span{0, layout_.panels().count()}.part(task % shares_, shares_);
      const Index first = layout_.panels().first_column(panels.begin);
      const Index end = std::min(layout_.panels().first_column(panels.end), layout_.panels().total_columns());
      for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel)
        std::fill_n(out_.at(frame, pixel, first), end - first, 0.F);
      for (Index block = 0; block < layout_.blocks(); ++block) add_block(frame, block, pixels, panels, worker);
      out_.complete(frame, pixels.begin, first, pixels.size(), end - first);
    });
  }

 private:
  /// Some pixels of the output, in stretches, and where a tap reads each in the input.
  struct Readers {
    std::array<Span, max_block_rows> stretches;
    std::array<Index, max_block_rows> offsets;
    Index stretch_count = 0;
    Index count = 0;
  };

  void find_readers(Index tap, Span pixels, Readers& readers) const {
    const std::array taps{tap / window_.kernel[1], tap % window_.kernel[1]};
    const auto input_offset = [&](std::size_t axis, Index place) {
      return (place * window_.strides[axis] + taps[axis] * window_.dilations[axis] - window_.pads_begin[axis]) *
             x_.strides[axis + 2];
    };
    const Span down = outputs_inside(window_, 0, taps[0]);
    const Span across = outputs_inside(window_, 1, taps[1]);
    const Index width = window_.output[1];
    for (Index line = pixels.begin / width; line * width < pixels.end; ++line) {
      const Index y = line % window_.output[0];
      const Span stretch{std::max(line * width + across.begin, pixels.begin),
                         std::min(line * width + across.end, pixels.end)};
      if (y < down.begin || y >= down.end || stretch.size() <= 0) continue;
      const Index start = line / window_.output[0] * x_.strides[0] + input_offset(0, y);
      for (Index pixel = stretch.begin; pixel < stretch.end; ++pixel)
        readers.offsets[readers.count++] = start + input_offset(1, pixel - line * width);
      if (readers.stretch_count > 0 && readers.stretches[readers.stretch_count - 1].end == stretch.begin) {
        readers.stretches[readers.stretch_count - 1].end = stretch.end;
      } else {
        readers.stretches[readers.stretch_count++] = stretch;
      }
    }
  }

  void add_block(const Frame& frame, Index block, Span pixels, Span panels, int worker) const {
    const Span terms = layout_.terms(block);
    Readers readers;
    find_readers(terms.begin / x_.shape[1], pixels, readers);
    if (readers.count == 0) return;
    PanelProduct job{.a = frame.at(x_.address) + terms.begin % x_.shape[1],
                     .depth_offsets = consecutive_offsets(),
                     .c_stride = out_.stride(),
                     .depth = terms.size(),
                     .accumulate = true,
                     .arithmetic = layout_.arithmetic()};
    if (layout_.is_scaled()) {
      const Run run{0, terms.size()};
      job.finite = scale_rows({layout_.sum(block), job.a, readers.offsets.data(), readers.count, std::span(&run, 1),
                               words_ + layout_.factors(block), frame.scratch(worker), stride_});
      job.a = frame.scratch(worker);
    }
    for (Index panel = panels.begin; panel < panels.end; ++panel) {
      const Lookahead next = panel + 1 < panels.end
                                 ? layout_.part(words_, panel + 1, block)
                                 : layout_.part(words_, panels.begin, (block + 1) % layout_.blocks());
      job.b = words_ + layout_.start(panel, block);
      job.columns = layout_.panels().columns(panel);
      job.row_offsets = layout_.is_scaled() ? scaled_offsets_.data() : readers.offsets.data();
      for (Index index = 0; index < readers.stretch_count; ++index, job.row_offsets += job.rows) {
        const Span bytes = Span{0, next.bytes}.part(index, readers.stretch_count);
        job.next = {static_cast<const std::byte*>(next.start) + bytes.begin, bytes.size()};
        job.c = out_.at(frame, readers.stretches[index].begin, layout_.panels().first_column(panel));
        job.rows = readers.stretches[index].size();
        multiply_panel(job);
      }
    }
  }

  PanelLayout layout_;
  const float* words_;
  View x_;
  Window window_;
  Destination out_;
  Index pixels_;
  /// Of a scaled row.
  Index stride_;
  Index blocks_ = 1;
  /// Into how many tasks a block's panels are cut.
  Index shares_ = 1;
  std::vector<Index> scaled_offsets_;
};

/// The share of the windows' taps that are inside the input.
double share_inside(const Node& node, const ConvolutionFacts& facts) {
  // Where the sizes are not known, so wide a dilation is taken to reach far outside.
  constexpr Index wide_dilation = 6;
  if (!is_static(node.inputs[0].shape())) return facts.dilations[0] >= wide_dilation ? 0.5 : 1;
  const std::array infos{&node.inputs[0].info(), &node.inputs[1].info()};
  const Window window = resolve_window(*node.op, {node.attributes, infos});
  double share = 1;
  for (std::size_t axis = 0; axis < 2; ++axis) {
    double inside = 0;
    for (Index tap = 0; tap < window.kernel[axis]; ++tap)
      inside += static_cast<double>(outputs_inside(window, axis, tap).size());
    share *= inside / static_cast<double>(window.kernel[axis]) / static_cast<double>(window.output[axis]);
  }
  return share;
}

/// The terms of a block: one tap's channels, or an equal part of them.
Index block_terms(const ConvolutionFacts& facts) {
  Index parts = ceil_div(facts.inputs, max_block_depth);
  while (facts.inputs % parts != 0) ++parts;
  return facts.inputs / parts;
}

ArithmeticChoice choose_for_block(const Node& node, const ConvolutionFacts& facts, Precision precision) {
  return choose_arithmetic(precision, {facts.product_size(node).rows, block_terms(facts), facts.outputs});
}

}  // namespace

std::optional<double> tap_convolution_cycles(const Node& node, const ConvolutionFacts& facts, Precision precision) {
  if (facts.kernel.size() != 2 || facts.groups != 1 || block_terms(facts) < least_channels) return std::nullopt;
  const Index blocks = element_count(facts.kernel) * facts.inputs / block_terms(facts);
  return overhead * share_inside(node, facts) * static_cast<double>(blocks) *
         choose_for_block(node, facts, precision).cycles;
}

Kernel tap_convolution(const Node& node, const ConvolutionFacts& facts, const Compilation& compilation) {
  const Packing packing = facts.packing(compilation.threads);
  const PanelLayout layout = PanelLayout::in_blocks(choose_for_block(node, facts, compilation.precision).arithmetic,
                                                    packing.panels, packing.source.depth(), block_terms(facts));
  return {[weights = pack_weights(layout, packing, facts.weights, compilation)](Planner& planner) {
            planner.add_step("tap_convolution", TapStep(planner, weights), planner.macs());
            planner.note_arithmetic(weights.layout.arithmetic());
          },
          true, 1};
}

}  // namespace tercet::cpu
