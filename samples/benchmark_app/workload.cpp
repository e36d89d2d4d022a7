#include "samples/benchmark_app/workload.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tercet/error.hpp"
#include "tools/common/tensor_values.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {
namespace {

/// A folder may hold a whole data set.
constexpr std::size_t max_file_feeds = 256;

/// For each input, the shapes of -data_shape or else its own.
std::vector<std::vector<PartialShape>> data_shapes(const Settings& settings, const std::vector<Port>& inputs) {
  std::vector<std::vector<PartialShape>> shapes(inputs.size());
  for (std::size_t input = 0; input < inputs.size(); ++input) shapes[input] = {inputs[input].shape};
  for (const NamedShapes& given : settings.data_shapes) {
    if (given.name.empty()) {
      std::ranges::fill(shapes, given.shapes);
    } else {
      shapes[find_input(inputs, given.name)] = given.shapes;
    }
  }
  return shapes;
}

/// The port with the sizes that `shape` adds.
Port narrowed(Port port, const PartialShape& shape) {
  if (!compatible(port.shape, shape)) {
    throw Error(fmt::format("-data_shape {} does not fit input {}; -shape changes the model's own", to_string(shape),
                            describe({port})));
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].known()) port.shape[axis] = shape[axis];
  }
  return port;
}

/// With -b, a file's own batch is cut or repeated to fit.
Tensor file_tensor(const Settings& settings, const InputFiles& files, std::size_t run, std::size_t input, Port port) {
  if (settings.model.batch == 0 || port.shape.empty()) return files.load(run, input, port);
  port.shape.front() = Dim();
  return with_batch(files.load(run, input, port), settings.model.batch);
}

/// Of three dimensions the first may be channels, and of one it is no batch.
std::int64_t frames_in(const Settings& settings, const std::vector<Tensor>& tensors) {
  if (settings.model.batch > 0) return settings.model.batch;
  const Shape shape = tensors.empty() ? Shape() : tensors.front().shape();
  return shape.size() == 2 || shape.size() > 3 ? shape.front() : 1;
}

void add_feed(Workload& workload, Feed feed, const std::vector<Port>& inputs) {
  std::vector<std::string> shapes(inputs.size());
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    shapes[input] = inputs[input].name() + to_string(feed.tensors[input].shape());
  }
  std::vector<ShapeGroup>& groups = workload.shape_groups;
  const std::string name = join(shapes, ",");
  feed.group = std::ranges::find(groups, name, &ShapeGroup::name) - groups.begin();
  if (feed.group == groups.size()) groups.push_back({name, workload.feeds.size()});
  workload.feeds.push_back(std::move(feed));
}

}  // namespace

Workload make_workload(const Settings& settings, const std::vector<Port>& inputs, const InputFiles& files) {
  const auto shapes = data_shapes(settings, inputs);
  std::size_t shape_count = 1;
  for (const auto& list : shapes) {
    if (list.size() > 1 && shape_count > 1 && list.size() != shape_count) {
      throw Error(fmt::format("-data_shape gives one input {} shapes and another {}", shape_count, list.size()));
    }
    shape_count = std::max(shape_count, list.size());
  }

  Workload workload;
  std::minstd_rand random(1);
  for (std::size_t run = 0; run < std::max(shape_count, std::min(files.run_count(), max_file_feeds)); ++run) {
    Feed feed;
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      const Port port = narrowed(inputs[input], shapes[input][run % shapes[input].size()]);
      feed.tensors.push_back(files.covers(input) ? file_tensor(settings, files, run, input, port)
                                                 : random_tensor(port, random, "-data_shape, -shape or -i"));
    }
    feed.frames = frames_in(settings, feed.tensors);
    add_feed(workload, std::move(feed), inputs);
  }
  return workload;
}

}  // namespace tercet::apps
