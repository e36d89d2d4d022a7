#include <sched.h>

#include <stdexcept>

#include "benchmarks/drivers/driver.hpp"

// The wheel has the library, but no header. Its C API is a table of functions, whose places never change.
using Function = void (*)();
struct OrtApiBase {
  const Function* (*get_api)(std::uint32_t version);
};
extern "C" const OrtApiBase* OrtGetApiBase();

namespace driver {
namespace {

enum Place : std::uint8_t {
  get_error_message = 2,
  create_env = 3,
  disable_telemetry_events = 6,
  create_session = 7,
  run = 9,
  create_session_options = 10,
  set_intra_op_num_threads = 24,
  create_tensor_with_data = 49,
  get_tensor_mutable_data = 51,
  create_cpu_memory_info = 69
};

template <class... Arguments>
void call(Place place, Arguments... arguments) {
  static const Function* const api = OrtGetApiBase()->get_api(16);
  if (void* const status = reinterpret_cast<void* (*)(Arguments...)>(api[place])(arguments...)) {
    throw std::runtime_error(reinterpret_cast<const char* (*)(void*)>(api[get_error_message])(status));
  }
}

/// For a function whose last parameter receives an object, which lives until the process ends.
template <class... Arguments>
void* make(Place place, Arguments... arguments) {
  void* result = nullptr;
  call(place, arguments..., &result);
  return result;
}

class OnnxRuntime final : public Engine {
 public:
  explicit OnnxRuntime(Job& job) : output_name_(job.output.c_str()) {
    constexpr int log_only_errors = 3;
    constexpr int float_type = 1;
    constexpr int int64_type = 7;
    void* const environment = make(create_env, log_only_errors, "driver");
    call(disable_telemetry_events, environment);
    void* const options = make(create_session_options);
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    call(set_intra_op_num_threads, options, CPU_COUNT(&allowed));
    session_ = make(create_session, environment, job.model.c_str(), options);
    void* const memory = make(create_cpu_memory_info, 0, 0);
    for (Input& input : job.inputs) {
      names_.push_back(input.name.c_str());
      inputs_.push_back(make(create_tensor_with_data, memory, input.bytes.data(), input.bytes.size(),
                             input.shape.data(), input.shape.size(), input.is_integer ? int64_type : float_type));
    }
  }

  /// The first run allocates the output, and the others write into it.
  void infer() override {
    call(run, session_, nullptr, names_.data(), inputs_.data(), inputs_.size(), &output_name_, std::size_t{1},
         &output_);
  }

  const float* output() override { return static_cast<const float*>(make(get_tensor_mutable_data, output_)); }

 private:
  void* session_;
  std::vector<const char*> names_;
  std::vector<void*> inputs_;
  const char* output_name_;
  void* output_ = nullptr;
};

}  // namespace

std::unique_ptr<Engine> start_engine(Job& job) { return std::make_unique<OnnxRuntime>(job); }

}  // namespace driver
