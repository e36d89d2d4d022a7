#include <openvino/c/openvino.h>

#include <stdexcept>

#include "benchmarks/drivers/driver.hpp"

namespace driver {
namespace {

void check(ov_status_e status) {
  if (status != OK) throw std::runtime_error(ov_get_last_err_msg());
}

/// Calls a function whose last parameter receives an object, which lives until the process ends.
template <class Result, class Function, class... Arguments>
Result* make(Function function, Arguments... arguments) {
  Result* result = nullptr;
  check(function(arguments..., &result));
  return result;
}

/// The frame is resized while it is still u8, which is OpenVINO's faster order.
ov_model_t* with_preprocessing(const ov_model_t* model, const Input& frame) {
  auto* const processor = make<ov_preprocess_prepostprocessor_t>(ov_preprocess_prepostprocessor_create, model);
  auto* const input = make<ov_preprocess_input_info_t>(ov_preprocess_prepostprocessor_get_input_info, processor);
  auto* const tensor = make<ov_preprocess_input_tensor_info_t>(ov_preprocess_input_info_get_tensor_info, input);
  check(ov_preprocess_input_tensor_info_set_element_type(tensor, U8));
  check(ov_preprocess_input_tensor_info_set_layout(tensor, make<ov_layout_t>(ov_layout_create, "NHWC")));
  check(ov_preprocess_input_tensor_info_set_color_format(tensor, BGR));
  check(ov_preprocess_input_tensor_info_set_spatial_static_shape(tensor, frame.shape[1], frame.shape[2]));
  auto* const steps = make<ov_preprocess_preprocess_steps_t>(ov_preprocess_input_info_get_preprocess_steps, input);
  check(ov_preprocess_preprocess_steps_resize(steps, RESIZE_LINEAR));
  check(ov_preprocess_preprocess_steps_convert_element_type(steps, F32));
  check(ov_preprocess_preprocess_steps_convert_color(steps, RGB));
  check(ov_preprocess_preprocess_steps_mean_multi_channels(steps, frame_mean, 3));
  check(ov_preprocess_preprocess_steps_scale_multi_channels(steps, frame_scale, 3));
  auto* const own = make<ov_preprocess_input_model_info_t>(ov_preprocess_input_info_get_model_info, input);
  check(ov_preprocess_input_model_info_set_layout(own, make<ov_layout_t>(ov_layout_create, "NCHW")));
  return make<ov_model_t>(ov_preprocess_prepostprocessor_build, processor);
}

ov_compiled_model_t* compile(const Job& job) {
  const ov_core_t* const core = make<ov_core_t>(ov_core_create);
  check(ov_core_set_property(core, "CPU", ov_property_key_hint_performance_mode, "LATENCY"));
  check(ov_core_set_property(core, "CPU", ov_property_key_hint_inference_precision, "f32"));
  if (!job.cache_dir.empty())
    check(ov_core_set_property(core, "CPU", ov_property_key_cache_dir, job.cache_dir.c_str()));
  if (!job.takes_frame)
    return make<ov_compiled_model_t>(ov_core_compile_model_from_file, core, job.model.c_str(), "CPU", 0);
  const ov_model_t* const model = make<ov_model_t>(ov_core_read_model, core, job.model.c_str(), nullptr);
  return make<ov_compiled_model_t>(ov_core_compile_model, core, with_preprocessing(model, job.inputs[0]), "CPU", 0);
}

class OpenVino final : public Engine {
 public:
  explicit OpenVino(Job& job)
      : request_(make<ov_infer_request_t>(ov_compiled_model_create_infer_request, compile(job))), output_(job.output) {
    for (Input& input : job.inputs) {
      const ov_element_type_e type = job.takes_frame ? U8 : input.is_integer ? I64 : F32;
      const ov_shape_t shape{std::ssize(input.shape), input.shape.data()};
      const auto* const tensor = make<ov_tensor_t>(ov_tensor_create_from_host_ptr, type, shape, input.bytes.data());
      check(ov_infer_request_set_tensor(request_, input.name.c_str(), tensor));
    }
  }

  void infer() override { check(ov_infer_request_infer(request_)); }

  const float* output() override {
    const auto* const tensor = make<ov_tensor_t>(ov_infer_request_get_tensor, request_, output_.c_str());
    return static_cast<const float*>(make<void>(ov_tensor_data, tensor));
  }

 private:
  ov_infer_request_t* request_;
  std::string output_;
};

}  // namespace

std::unique_ptr<Engine> start_engine(Job& job) { return std::make_unique<OpenVino>(job); }

}  // namespace driver
