#include "plugins/fpga_dla/compiler/lowering/sweep_builder.hpp"

#include <algorithm>
#include <utility>

#include "plugins/fpga_dla/compiler/lowering/cutting.hpp"
#include "tercet/plugin/axes.hpp"

namespace tercet::fpga {

Ints SweepBuilder::dense_lanes(std::int64_t channels) const {
  Ints lanes = axis_range(0, channels);
  lanes.resize(round_up(channels, architecture.c_vec), -1);
  return lanes;
}

FeatureMap SweepBuilder::create(const Extent& extent, Ints lanes, Storage::Kind kind) {
  FeatureMap y{
      {graph.storages.size(), 0, extent.height, extent.width}, extent.images, extent.channels, std::move(lanes)};
  graph.storages.push_back({kind, blocks_of(y), extent.images, extent.height * extent.width});
  return y;
}

FeatureMap SweepBuilder::from_input(std::size_t port, Layout layout) {
  Ints lanes(layout.lanes.size());
  std::ranges::transform(layout.lanes, lanes.begin(), &Lane::channel);
  FeatureMap y = create({layout.extent.images, layout.extent.channels, layout.rows, layout.columns}, std::move(lanes),
                        Storage::Kind::input);
  graph.inputs.push_back({port, std::move(layout)});
  graph.input_storages.push_back(y.view.storage);
  return y;
}

FeatureMap SweepBuilder::from_constant(const Tensor& values, const Extent& extent, const Ints& lanes) {
  const std::int64_t c_vec = architecture.c_vec;
  const std::int64_t positions = extent.height * extent.width;
  const Tensor floats = values.converted(f32);
  const std::span<const float> elements = floats.data<float>();
  Lanes words(lanes.size() * extent.images * positions);
  for (std::int64_t lane = 0; lane < std::ssize(lanes); ++lane) {
    if (lanes[lane] < 0) continue;
    for (std::int64_t image = 0; image < extent.images; ++image) {
      const float* from = &elements[(image * extent.channels + lanes[lane] % extent.channels) * positions];
      std::uint16_t* to = &words[(lane / c_vec * extent.images + image) * positions * c_vec + lane % c_vec];
      for (std::int64_t position = 0; position < positions; ++position)
        to[position * c_vec] = Rounder().narrow(half_bits(from[position]), architecture.mantissa_bits);
    }
  }
  FeatureMap y =
      create({extent.images, std::ranges::max(lanes) + 1, extent.height, extent.width}, lanes, Storage::Kind::constant);
  graph.storages.back().constant = std::make_shared<const Lanes>(std::move(words));
  return y;
}

std::shared_ptr<const Lanes> SweepBuilder::shared_table(const Lanes& entries) {
  std::shared_ptr<const Lanes>& table = tables_[entries];
  if (!table) {
    Lanes words;
    for (const std::uint16_t entry : entries) words.insert(words.end(), architecture.c_vec, entry);
    table = std::make_shared<const Lanes>(std::move(words));
  }
  return table;
}

Sweep SweepBuilder::copy_sweep(const FeatureMap& x, const FeatureMap& y) const {
  Sweep sweep{.pass = pass,
              .blocks = blocks_of(y),
              .images = y.images,
              .rows = {.count = y.view.height, .stride = x.view.height > 1 ? 1 : 0},
              .columns = {.count = y.view.width, .stride = x.view.width > 1 ? 1 : 0},
              .input = x.view,
              .output = y.view};
  for (const std::int64_t channel : x.lanes) sweep.input_lanes.push_back({channel});
  for (const std::int64_t channel : y.lanes) sweep.output_lanes.push_back({channel});
  return sweep;
}

void SweepBuilder::add(Sweep sweep, FeatureMap& y) {
  std::vector<Sweep> pieces = cut_sums(architecture, std::move(sweep));
  std::optional<View> partial;
  for (Sweep& piece : pieces) {
    if (partial) {
      piece.operand = partial;
      piece.crossbar.eltwise = Eltwise::add;
    }
    if (&piece != &pieces.back()) {
      partial = piece.output = {graph.storages.size(), 0, piece.rows.count, piece.columns.count};
      graph.storages.push_back({Storage::Kind::computed, piece.blocks, piece.images, partial->height * partial->width});
      piece.rows.output_start = piece.columns.output_start = 0;
      piece.rows.output_step = piece.columns.output_step = 1;
    }
    graph.sweeps.push_back(std::move(piece));
  }
  y.ready = graph.sweeps.size();
  y.writers.push_back(y.ready - 1);
}

void SweepBuilder::add_convolution(Sweep sweep, FeatureMap& y) {
  const auto is_own_lane = [](const Lane& input, const OutputLane& output) { return input == Lane{output.filter}; };
  if (sweep.kernel.inputs == 1 && sweep.kernel.outputs == 1 &&
      std::ranges::equal(sweep.input_lanes, sweep.output_lanes, is_own_lane)) {
    sweep.mode = Mode::depthwise;
    sweep.may_use_winograd = false;
    add(std::move(sweep), y);
    return;
  }
  sweep.mode = Mode::direct;
  for (Sweep& run : cut_groups(architecture, std::move(sweep))) add(std::move(run), y);
}

FeatureMap SweepBuilder::copy(const FeatureMap& x, const Extent& extent) {
  FeatureMap y = create(extent, x.lanes);
  add(copy_sweep(x, y), y);
  return y;
}

void SweepBuilder::select(const FeatureMap& x, const Ints& channels, const Axis& rows, const Axis& columns,
                          FeatureMap& y) {
  Sweep sweep = copy_sweep(x, y);
  sweep.rows = rows;
  sweep.columns = columns;
  for (std::size_t lane = 0; lane < channels.size(); ++lane) sweep.output_lanes[lane].filter = channels[lane];
  add_convolution(std::move(sweep), y);
}

FeatureMap SweepBuilder::with_lanes(const FeatureMap& x, const Ints& lanes) {
  if (x.lanes == lanes) return x;
  FeatureMap y = create({x.images, std::ranges::max(lanes) + 1, x.view.height, x.view.width}, lanes);
  Ints channels = lanes;
  for (std::int64_t& channel : channels) channel = std::min(channel, x.channels - 1);
  select(x, channels, {.count = x.view.height}, {.count = x.view.width}, y);
  return y;
}

FeatureMap SweepBuilder::compacted(const FeatureMap& x) {
  Ints lanes = x.lanes;
  std::erase(lanes, -1);
  lanes.resize(round_up(x.channels, architecture.c_vec), -1);
  FeatureMap y = create(x.extent(), lanes);
  select(x, lanes, {.count = x.view.height}, {.count = x.view.width}, y);
  return y;
}

bool SweepBuilder::embed(const FeatureMap& part, const FeatureMap& whole, std::int64_t first_block) {
  const Storage& storage = graph.storages[part.view.storage];
  return storage.kind == Storage::Kind::computed && storage.blocks == blocks_of(part) &&
         embedded_.try_emplace(part.view.storage, View{whole.view.storage, first_block}).second;
}

View SweepBuilder::resolve(View view) const {
  for (auto outer = embedded_.find(view.storage); outer != embedded_.end(); outer = embedded_.find(view.storage)) {
    view.storage = outer->second.storage;
    view.first_block += outer->second.first_block;
  }
  return view;
}

}  // namespace tercet::fpga
