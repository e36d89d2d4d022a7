#include <algorithm>
#include <functional>

#include "plugins/cpu/layers/convolution.hpp"
#include "plugins/cpu/layers/product.hpp"
#include "plugins/cpu/layers/sliding_window.hpp"

namespace tercet::cpu {
namespace {

/// The products of a block of pixels stay in the second level cache, unless the block would be too short to multiply.
constexpr Index block_words = 32 * 1024;
constexpr Index least_block_pixels = 24;
/// To add one product to its output.
constexpr double overlap_cycles = 1.5;
/// Starting on a line costs about as much as this many pixels.
constexpr Index line_overhead = 8;

/// The items of `all` for which `start + item * step` lies in `target`. The step is positive.
Span landing_in(Span target, Index start, Index step, Span all) {
  const auto items_before = [&](Index place) {
    return std::clamp(ceil_div(std::max<Index>(place - start, 0), step), all.begin, all.end);
  };
  return {items_before(target.begin), items_before(target.end)};
}

/// Takes the output line by line. A product gives what each pixel of the input adds to a whole window along the line,
/// and those windows are added where they overlap. So the product's columns are outputs times taps.
class OverlapStep {
 public:
  OverlapStep(Planner& planner, const PanelLayout& layout, Address packed, bool transposed)
      : layout_(layout),
        packed_(packed),
        transposed_(transposed),
        x_(channels_last_input(planner)),
        window_(resolve_window(*planner.layer().op, planner.operands())),
        out_(planner, Layout::matrix(channels_last(x_.rank())), false),
        outputs_(planner.output_shape()[1]),
        lines_(x_.shape[0] * element_count(window_.output) / window_.output.back()),
        reach_((window_.kernel.back() - 1) * window_.dilations.back()),
        origin_(transposed ? -window_.pads_begin.back() : window_.pads_begin.back() - reach_),
        row_offsets_(axis_range(
            0, std::clamp(block_words / layout_.panels().total_width(), least_block_pixels, max_block_rows))) {
    for (Index& offset : row_offsets_) offset *= x_.strides.back();
    if (lines_ < 4 * planner.threads()) stretches_ = std::min<Index>(planner.threads(), window_.output.back());
    planner.reserve_scratch(row_offsets_.size() * layout_.panels().total_width() * sizeof(float));
  }

  void operator()(const Frame& frame) const {
    frame.workers.for_each(lines_ * stretches_, [&](Index task, int worker) {
      const Span places = Span{0, window_.output.back()}.part(task % stretches_, stretches_);
      convolve(frame, task / stretches_, places, frame.scratch(worker));
    });
  }

 private:
  void convolve(const Frame& frame, Index line, Span places, float* products) const {
    const Index first_row = line * window_.output.back();
    float* const out = out_.at(frame, first_row, 0);
    for (Index output = 0; output < outputs_; ++output) {
      for (Index place = places.begin; place < places.end; ++place) out[place * out_.stride() + output] = 0;
    }
    const Span pixels =
        landing_in({places.begin - reach_, places.end}, origin_, window_.strides.back(), {0, window_.input.back()});
    const Index blocks = ceil_div(pixels.size(), std::ssize(row_offsets_));
    for (Index block = 0; block < blocks; ++block) {
      const Span part = pixels.part(block, blocks);
      if (multiply(frame, line, part, products)) add_windows(products, part, places, out);
    }
    out_.complete(frame, first_row + places.begin, 0, places.size(), outputs_);
  }

  /// Where the line of the input starts that a line of the output meets under this line of the kernel, if it meets one.
  std::optional<Index> source_of(Index line, Index kernel_line) const {
    Index offset = 0;
    for (std::size_t axis = window_.kernel.size() - 1; axis-- > 0;) {
      const Index stride = window_.strides[axis];
      const Index shift = kernel_line % window_.kernel[axis] * window_.dilations[axis] - window_.pads_begin[axis];
      const Index output = line % window_.output[axis];
      if (transposed_ && (output - shift) % stride != 0) return std::nullopt;
      const Index input = transposed_ ? (output - shift) / stride : output * stride + shift;
      if (input < 0 || input >= window_.input[axis]) return std::nullopt;
      offset += input * x_.strides[axis + 2];
      line /= window_.output[axis];
      kernel_line /= window_.kernel[axis];
    }
    return offset + line * x_.strides[0];
  }

  /// False if the line meets nothing of the input.
  bool multiply(const Frame& frame, Index line, Span pixels, float* products) const {
    const Panels& panels = layout_.panels();
    PanelProduct job{.row_offsets = row_offsets_.data(),
                     .depth_offsets = consecutive_offsets(),
                     .c_stride = panels.total_width(),
                     .rows = pixels.size()};
    for (Index kernel_line = 0; kernel_line < element_count(window_.kernel) / window_.kernel.back(); ++kernel_line) {
      const std::optional<Index> source = source_of(line, kernel_line);
      for (Index block = 0; source && block < layout_.blocks(); ++block, job.accumulate = true) {
        job.a = frame.at(x_.address) + *source + pixels.begin * x_.strides.back() + layout_.terms(block).begin;
        job.depth = layout_.terms(block).size();
        for (Index panel = 0; panel < panels.count(); ++panel) {
          job.b = frame.at(packed_) + kernel_line * layout_.size() + layout_.start(panel, block);
          job.c = products + panels.first_column(panel);
          job.columns = panels.width(panel);
          multiply_panel(job);
        }
      }
    }
    return job.accumulate;
  }

  void add_windows(const float* products, Span pixels, Span places, float* line) const {
    const Index kernel = window_.kernel.back();
    const Index step = window_.strides.back() * out_.stride();
    const Index width = layout_.panels().total_width();
    for (Index tap = 0; tap < kernel; ++tap) {
      const Index start = origin_ + tap * window_.dilations.back();
      const Span inside = landing_in(places, start, window_.strides.back(), pixels);
      for (Index output = 0; output < outputs_ && inside.size() > 0; ++output) {
        float* const to = line + (start * out_.stride() + inside.begin * step + output);
        const float* const from = products + (inside.begin - pixels.begin) * width + output * kernel + tap;
        for (Index pixel = 0; pixel < inside.size(); ++pixel) to[pixel * step] += from[pixel * width];
      }
    }
  }

  PanelLayout layout_;
  Address packed_;
  bool transposed_;
  View x_;
  Window window_;
  Destination out_;
  Index outputs_;
  Index lines_;
  /// From a window's first place along the line to its last.
  Index reach_;
  /// Where the first pixel's window starts.
  Index origin_;
  /// Of a block's pixels.
  std::vector<Index> row_offsets_;
  /// Into how many tasks a line is cut.
  Index stretches_ = 1;
};

Index kernel_lines(const ConvolutionFacts& facts) { return element_count(facts.kernel) / facts.kernel.back(); }

/// Of the matrix for one line of the kernel. Its columns are by output and then tap.
PanelLayout layout_of(const ConvolutionFacts& facts) {
  return {Arithmetic::plain, Panels(facts.outputs * facts.kernel.back()), facts.inputs};
}

/// Unless the convolution is transposed, a pixel's last tap reaches its first output, so the taps are reversed.
void pack_line_panel(const ConvolutionFacts& facts, const float* weights, Index line, Index panel, float* to) {
  const Index taps = element_count(facts.kernel);
  const Index kernel = facts.kernel.back();
  const Index input_stride = facts.transposed ? facts.outputs * taps : taps;
  const Index output_stride = facts.transposed ? taps : facts.inputs * taps;
  const Panels panels = layout_of(facts).panels();
  const Index width = panels.width(panel);
  std::fill_n(to, facts.inputs * width, 0.F);
  for (Index place = 0; place < panels.columns(panel); ++place) {
    const Index column = panels.first_column(panel) + place;
    const Index tap = facts.transposed ? column % kernel : kernel - 1 - column % kernel;
    const float* const from = weights + column / kernel * output_stride + line * kernel + tap;
    for (Index input = 0; input < facts.inputs; ++input) to[input * width + place] = from[input * input_stride];
  }
}

void plan_with(Planner& planner, const PanelLayout& layout, Address packed, bool transposed) {
  planner.add_step("overlap_convolution", OverlapStep(planner, layout, packed, transposed), planner.macs());
}

}  // namespace

std::optional<double> overlap_convolution_cycles(const Node& node, const ConvolutionFacts& facts) {
  if (facts.groups != 1 || facts.outputs >= vector_unit().lanes) return std::nullopt;
  if (facts.kernel.back() == 1 || facts.strides.back() != 1) return std::nullopt;
  // The rows are the input's pixels, and each line is a product of its own.
  const auto width_of = [](Value value) { return std::max<Index>(value.shape().back().value_or(assumed_size), 1); };
  const Index lines = ceil_div(facts.product_size(node).rows, width_of(node.output()));
  const double rows = static_cast<double>(lines) * static_cast<double>(width_of(node.inputs[0]) + line_overhead);
  const Index columns = facts.outputs * facts.kernel.back();
  return rows * (compute_cycles(Arithmetic::plain, {kernel_lines(facts), facts.inputs, columns}) +
                 overlap_cycles * static_cast<double>(columns));
}

void plan_computed_overlap(Planner& planner, const ConvolutionFacts& facts, Address weights) {
  const PanelLayout layout = layout_of(facts);
  const Address packed = planner.temporary(f32, {kernel_lines(facts), layout.size()}, row_major(2)).address;
  planner.add_step("pack", [=](const Frame& frame) {
    const auto source = std::bind_front(pack_line_panel, std::cref(facts), frame.at(weights));
    write_plain_panels(layout, kernel_lines(facts), std::cref(source), frame.at(packed), frame.workers);
  });
  plan_with(planner, layout, packed, facts.transposed);
}

Kernel overlap_convolution(const ConvolutionFacts& facts, const Compilation& compilation) {
  const auto source = std::bind_front(pack_line_panel, std::cref(facts), facts.weights.data<float>().data());
  return {[packed = pack_weights(layout_of(facts), kernel_lines(facts), source, facts.weights, compilation),
           transposed = facts.transposed](Planner& planner) {
            plan_with(planner, packed.layout, planner.constant(packed.words).address, transposed);
          },
          true, 1};
}

}  // namespace tercet::cpu
