#include "tests/soak/workload.hpp"

#include <cstdlib>
#include <random>

#include "tercet/plugin/builder.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::soak {
namespace {

/// Each channel becomes the next one, times `factor`.
Value rotate(Graph& graph, const std::string& layer, Value x, float factor) {
  const Tensor weights = Tensor::zeros(f32, {channels, channels, 1, 1});
  for (std::int64_t to = 0; to < channels; ++to) weights.data<float>()[to * channels + (to + 1) % channels] = factor;
  const Builder build(graph, {layer});
  return build(
      ops::Convolution, {x, build.constant(weights)},
      {{"strides", Ints{1, 1}}, {"dilations", Ints{1, 1}}, {"pads_begin", Ints{0, 0}}, {"pads_end", Ints{0, 0}}});
}

}  // namespace

std::vector<Setting> settings() {
  const std::string image = "small_fp16";
  if (const char* const device = std::getenv("TERCET_SOAK_DEVICE")) return {{"Chosen", device, {.image = image}}};
  std::vector<Setting> all{{"CpuLatency", "CPU"},
                           {"CpuThroughput", "CPU", {.hint = Hint::throughput, .profiling = true}},
                           {"Reference", "REFERENCE", {.hint = Hint::throughput}},
                           {"Gpu", "GPU", {.hint = Hint::throughput}},
                           {"Fpga", "FPGA.emulator", {.image = image}},
                           {"Hetero",
                            "HETERO:FPGA.emulator,GPU,CPU",
                            {.image = image, .affinity = {{"first", "FPGA"}, {"second", "GPU"}, {"sum", "CPU"}}}},
                           {"Multi", "MULTI:GPU,CPU"}};
#ifdef __x86_64__
  // Asking a `Core` would load the plugins before `main`.
  if (__builtin_cpu_supports("avx512bf16")) all.push_back({"CpuBf16", "CPU", {.precision = Precision::bf16}});
#endif
  return all;
}

void PrintTo(const Setting& setting, std::ostream* out) { *out << setting.name; }

int count_of(int full, int brief) {
  const char* const factor = std::getenv("TERCET_SOAK");
  return factor != nullptr ? full * std::stoi(factor) : brief;
}

Model make_model() {
  Graph graph;
  const Value x = graph.add_input({"x"}, {f32, {Dim(), channels, Dim(), Dim()}});
  const Value first = Builder(graph, {"first"})(ops::Relu, {rotate(graph, "first", x, 2)});
  graph.add_output({"y"}, Builder(graph, {"sum"})(ops::Add, {rotate(graph, "second", first, 4), x}));
  return {std::move(graph), "soak"};
}

Tensor question(std::int64_t number, std::int64_t pictures, std::int64_t rows, std::int64_t columns) {
  Tensor input(f32, {pictures, channels, rows, columns});
  // The octal digits of the number, over and over.
  std::int64_t place = 0;
  for (float& element : input.data<float>()) element = static_cast<float>((number >> place++ % 11 * 3) % 8);
  return input;
}

testing::AssertionResult is_answered(InferRequest& request) {
  const Shape& shape = request.input(0).shape();
  if (request.output(0).shape() != shape) return testing::AssertionFailure() << "the output has another shape";
  const float* const x = request.input(0).data<float>().data();
  const float* const y = request.output(0).data<float>().data();
  const std::int64_t area = shape[2] * shape[3];
  for (std::int64_t plane = 0; plane < shape[0] * channels; ++plane) {
    const std::int64_t source = plane - plane % channels + (plane + 2) % channels;
    for (std::int64_t pixel = 0; pixel < area; ++pixel) {
      const float expected = 8 * x[source * area + pixel] + x[plane * area + pixel];
      const float got = y[plane * area + pixel];
      if (got != expected) return testing::AssertionFailure() << "got " << got << ", expected " << expected;
    }
  }
  return testing::AssertionSuccess();
}

std::string outputs_for(int number, const CompiledModel& model, InferRequest& request) {
  std::minstd_rand random(number + 1);
  for (const Port& port : model.inputs()) {
    Shape shape;
    for (const Dim size : port.shape) shape.push_back(size.value_or(1 + number % 24));
    const Tensor values(f32, shape);
    for (float& value : values.data<float>()) value = static_cast<float>(random() % 4);
    request.set_tensor(port.name(), values.converted(port.type));
  }
  request.infer();
  std::string bytes;
  for (const Port& port : model.outputs()) {
    const std::span<const std::byte> output = request.tensor(port.name()).bytes();
    bytes.append(reinterpret_cast<const char*>(output.data()), output.size());
  }
  return bytes;
}

Folder::Folder() {
  std::string pattern = testing::TempDir() + "tercet-soak-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw Error("cannot make " + pattern);
  path = pattern;
}

Folder::~Folder() { remove_all(path); }

}  // namespace tercet::soak
