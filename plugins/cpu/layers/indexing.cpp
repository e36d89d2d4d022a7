#include <algorithm>
#include <cstring>

#include "plugins/cpu/copy.hpp"
#include "plugins/cpu/layers/kernels.hpp"
#include "plugins/cpu/planner.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/type_dispatch.hpp"
#include "tercet/plugin/view_ops.hpp"

namespace tercet::cpu {
namespace {

/// What an index costs beside the elements that it moves.
constexpr Index index_cost = 16;

/// A dense tensor of i32 or i64.
struct Indices {
  Address address;
  bool wide;

  explicit Indices(const View& view) : address(view.address), wide(view.type == i64) {}

  struct Reader {
    const void* data;
    bool wide;

    /// Index number `place`, checked against an axis of this size and counted from its start.
    Index operator()(Index place, Index size) const {
      const Index index =
          wide ? static_cast<const std::int64_t*>(data)[place] : static_cast<const std::int32_t*>(data)[place];
      return index >= 0 && index < size ? index : normalize_index(index, size);
    }
  };
  Reader reader(const Frame& frame) const { return {frame.at<void>(address), wide}; }
};

/// Calls `use(copy)`, where `copy(to_run, from_run)` copies a run of `length` elements. Both count in such runs.
template <class Use>
void with_run_copier(const Frame& frame, ElementType type, Index length, Address to, Address from, const Use& use) {
  const Index bytes = length * static_cast<Index>(size_of(type));
  if (length == 1 && bytes == sizeof(float)) {
    // This needs no call. Nor can it change the caller's sizes, as a store of bytes could, so they stay in registers.
    return use([target = frame.at(to), source = frame.at(from)](Index to_run, Index from_run) {
      target[to_run] = source[from_run];
    });
  }
  use([=, target = frame.at<std::byte>(to), source = frame.at<std::byte>(from)](Index to_run, Index from_run) {
    std::memcpy(target + to_run * bytes, source + from_run * bytes, bytes);
  });
}

/// Adds a step that fills a row-major output with runs of `length` elements of `x`. `sources(frame, runs, take)` calls
/// `take(run, source_run)` for each of those runs.
template <class Sources>
void plan_runs(Planner& planner, const View& x, Index length, Sources sources) {
  const View out = planner.output(Layout::dense(row_major(planner.output_shape().size())));
  planner.add_step(
      "gather", [=, type = x.type, from = x.address, to = out.address, runs = out.size() / length](const Frame& frame) {
        frame.workers.for_ranges(runs, length + index_cost, [&](Index begin, Index end, int) {
          with_run_copier(frame, type, length, to, from, [&](auto copy) { sources(frame, Span{begin, end}, copy); });
        });
      });
}

void plan_gather(Planner& planner) {
  const Index axis = normalize_axis(planner.integers(2).front(), planner.operands()[0].rank());
  if (const Tensor& known = planner.operands()[1].value; known.size() == 1) {
    return planner.forward(picked(planner.input(0), axis, to_integers(known).front(), planner.output_shape()));
  }
  const View x = planner.dense_input(0);
  const View indices = planner.dense_input(1);
  Index batch_axes = planner.attributes().integer("batch_dims");
  if (batch_axes < 0) batch_axes += indices.rank();
  const Index size = x.shape[axis];
  const Index inner = x.size(axis_range(axis + 1, x.rank()));
  const Index outer_per_batch = x.size(axis_range(batch_axes, axis));
  const Index picks = indices.size(axis_range(batch_axes, indices.rank()));
  plan_runs(planner, x, inner, [=, indices = Indices(indices)](const Frame& frame, Span runs, auto take) {
    const Indices::Reader index_at = indices.reader(frame);
    for (Index outer = runs.begin / picks, run = runs.begin; run < runs.end; ++outer) {
      const Index shift = (outer / outer_per_batch - outer) * picks;
      for (const Index end = std::min(runs.end, (outer + 1) * picks); run < end; ++run)
        take(run, outer * size + index_at(run + shift, size));
    }
  });
}

/// The indices of a GatherElements or a ScatterElementsUpdate, each of which names one element of a view.
class Elements {
 public:
  Elements(const View& x, const View& indices, Index axis)
      : Elements(x, indices, axis, View{.shape = indices.shape, .strides = without(x.strides, axis)}) {}

  Index lines() const { return lines_.size(); }
  Index line_length() const { return length_; }

  /// Calls `visit(place, offset)` for each index in these lines: its own number, and that element's offset.
  template <class Visit>
  void for_each(const Frame& frame, Span lines, const Visit& visit) const {
    const Indices::Reader index_at = indices_.reader(frame);
    // Copies, which the stores of `visit` cannot change.
    const auto [length, step, size, stride] = std::array{length_, step_, size_, stride_};
    for (Index line = lines.begin; line < lines.end; ++line) {
      Index start = lines_.offset(line);
      for (Index place = line * length; place < (line + 1) * length; ++place, start += step) {
        visit(place, start + index_at(place, size) * stride);
      }
    }
  }

 private:
  Elements(const View& x, const View& indices, Index axis, const View& others)
      : indices_(indices),
        lines_(others, row_major(x.rank() - 1)),
        length_(indices.shape.back()),
        step_(others.strides.back()),
        size_(x.shape[axis]),
        stride_(x.strides[axis]) {}

  static Ints without(Ints strides, Index axis) {
    strides[axis] = 0;
    return strides;
  }

  Indices indices_;
  AxisWalk lines_;
  Index length_, step_, size_, stride_;
};

void plan_gather_elements(Planner& planner) {
  const View x = planner.input(0);
  const Elements elements(x, planner.dense_input(1), normalize_axis(planner.attributes().integer("axis"), x.rank()));
  const View out = planner.output(Layout::dense(row_major(x.rank())));
  planner.add_step("gather", [=](const Frame& frame) {
    with_width(x.type, [&]<class T>(T) {
      frame.workers.for_ranges(elements.lines(), 4 * elements.line_length(), [&](Index begin, Index end, int) {
        const T* const from = frame.at<T>(x.address);
        T* const to = frame.at<T>(out.address);
        elements.for_each(frame, {begin, end}, [=](Index place, Index offset) { to[place] = from[offset]; });
      });
    });
  });
}

/// In order and on one thread, so that the last of two updates to one place wins.
void plan_scatter_elements(Planner& planner) {
  const View x = planner.input(0);
  const View indices = planner.dense_input(1);
  const Address updates = planner.dense_input(2).address;
  const View out = planner.output(Layout::matrix(x.order()));
  const Elements elements(out, indices, normalize_axis(planner.integers(3).front(), x.rank()));
  planner.add_step("scatter", [=, start = Copy(out, x)](const Frame& frame) {
    start(frame);
    with_width(out.type, [&]<class T>(T) {
      const T* const from = frame.at<T>(updates);
      T* const to = frame.at<T>(out.address);
      elements.for_each(frame, {0, elements.lines()}, [=](Index place, Index offset) { to[offset] = from[place]; });
    });
  });
}

/// Sums in f64, since one place may get very many updates.
void plan_scatter_sums(Planner& planner) {
  const View x = planner.dense_input(0);
  const Address updates = planner.dense_input(2).address;
  const View totals = planner.temporary(f64, x.shape, row_major(x.rank()));
  const Elements elements(totals, planner.dense_input(1), normalize_axis(planner.integers(3).front(), x.rank()));
  const Address out = planner.output(Layout::dense(row_major(x.rank()))).address;
  planner.add_step("scatter", [=, size = x.size()](const Frame& frame) {
    double* const sums = frame.at<double>(totals.address);
    const float* const terms = frame.at(updates);
    std::copy_n(frame.at(x.address), size, sums);
    elements.for_each(frame, {0, elements.lines()}, [=](Index place, Index offset) { sums[offset] += terms[place]; });
    std::transform(sums, sums + size, frame.at(out), [](double sum) { return static_cast<float>(sum); });
  });
}

/// The tuples of a GatherND or a ScatterNDUpdate, each of which names a run of a row-major tensor.
struct Tuples {
  Indices indices;
  Shape sizes;
  Index per_batch;
  Index run_length;

  Tuples(const View& x, const View& view, Index batch_axes)
      : indices(view),
        sizes(x.shape.begin() + batch_axes, x.shape.begin() + batch_axes + view.shape.back()),
        per_batch(view.size(axis_range(batch_axes, view.rank() - 1))),
        run_length(x.size(axis_range(batch_axes + std::ssize(sizes), x.rank()))) {}

  Index operator()(const Frame& frame, Index tuple) const {
    Index run = tuple / per_batch;
    Index place = tuple * std::ssize(sizes);
    for (const Index size : sizes) run = run * size + indices.reader(frame)(place++, size);
    return run;
  }
};

void plan_gather_tuples(Planner& planner) {
  const View x = planner.dense_input(0);
  const Tuples tuples(x, planner.dense_input(1), planner.attributes().integer("batch_dims"));
  plan_runs(planner, x, tuples.run_length, [tuples](const Frame& frame, Span runs, auto take) {
    for (Index run = runs.begin; run < runs.end; ++run) take(run, tuples(frame, run));
  });
}

/// In order and on one thread, so that the last of two updates to one place wins.
void plan_scatter_tuples(Planner& planner) {
  const View x = planner.input(0);
  const Tuples tuples(x, planner.dense_input(1), 0);
  const Address updates = planner.dense_input(2).address;
  const View out = planner.output(Layout::dense(row_major(x.rank())));
  planner.add_step("scatter", [=, start = Copy(out, x), type = x.type, to = out.address](const Frame& frame) {
    start(frame);
    with_run_copier(frame, type, tuples.run_length, to, updates, [&](auto copy) {
      for (Index tuple = 0; tuple < tuples.per_batch; ++tuple) copy(tuples(frame, tuple), tuple);
    });
  });
}

}  // namespace

std::optional<Kernel> select_indexing(const Node& node, const Compilation& /*compilation*/) {
  if (node.inputs.size() < 2 || (node.inputs[1].type() != i32 && node.inputs[1].type() != i64)) return std::nullopt;
  if (node.is(ops::Gather)) return Kernel{plan_gather};
  if (node.is(ops::GatherElements)) return Kernel{plan_gather_elements};
  if (node.is(ops::GatherND)) return Kernel{plan_gather_tuples};
  const bool by_tuples = node.is(ops::ScatterNDUpdate);
  if (!by_tuples && !node.is(ops::ScatterElementsUpdate)) return std::nullopt;
  const std::string& reduction = node.attributes.text("reduction");
  if (reduction == "sum" && !by_tuples && node.output().type() == f32) return Kernel{plan_scatter_sums};
  if (reduction != "none") return std::nullopt;
  return Kernel{by_tuples ? plan_scatter_tuples : plan_scatter_elements};
}

}  // namespace tercet::cpu
