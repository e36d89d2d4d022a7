#include <tercet/tercet.hpp>

#include "benchmarks/drivers/driver.hpp"

namespace driver {
namespace {

using namespace tercet;

CompiledModel compile(const Job& job) {
  const Core core;
  const CompileOptions options{.cache_dir = job.cache_dir};
  if (!job.takes_frame) return core.compile_model(job.model, "CPU", options);
  const Preprocessing steps{.type = u8,
                            .layout = Layout::nhwc,
                            .color = Color::bgr,
                            .resize = Resize::stretch,
                            .height = job.inputs[0].shape[1],
                            .width = job.inputs[0].shape[2],
                            .mean = {std::begin(frame_mean), std::end(frame_mean)},
                            .scale = {std::begin(frame_scale), std::end(frame_scale)}};
  return core.compile_model(preprocess(core.read_model(job.model), steps), "CPU", options);
}

class Tercet final : public Engine {
 public:
  explicit Tercet(const Job& job) : request_(compile(job).create_infer_request()), output_(job.output) {
    for (const Input& input : job.inputs) {
      const ElementType type = job.takes_frame ? u8 : input.is_integer ? i64 : f32;
      request_.set_tensor(input.name, Tensor(type, input.shape, input.bytes.data()));
    }
  }

  void infer() override { request_.infer(); }
  const float* output() override { return request_.tensor(output_).data<float>().data(); }

 private:
  InferRequest request_;
  std::string output_;
};

}  // namespace

std::unique_ptr<Engine> start_engine(Job& job) { return std::make_unique<Tercet>(job); }

}  // namespace driver
