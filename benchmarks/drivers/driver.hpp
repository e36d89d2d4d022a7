#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

// A driver runs one engine through its own C or C++ API, so that no figure holds the cost of Python.
// `main.cpp` is linked with one definition of `start_engine`.
namespace driver {

struct Input {
  std::string name;
  /// i64; else f32, or u8 for a frame.
  bool is_integer = false;
  std::vector<std::int64_t> shape;
  std::vector<char> bytes;
};

struct Job {
  std::string model;
  /// Empty for none.
  std::string cache_dir;
  /// The input is a camera's frame, u8 BGR [1, height, width, 3], which the engine resizes and normalises.
  bool takes_frame = false;
  std::vector<Input> inputs;
  /// The f32 output that is checked, and its number of elements.
  std::string output;
  std::size_t output_size = 0;
};

inline constexpr float frame_mean[] = {123.7F, 116.3F, 103.5F};
inline constexpr float frame_scale[] = {58.4F, 57.1F, 57.4F};

class Engine {
 public:
  virtual ~Engine() = default;
  virtual void infer() = 0;
  virtual const float* output() = 0;
};

/// Loads the model for the CPU, in f32 and for latency, and binds the inputs with no copy.
std::unique_ptr<Engine> start_engine(Job& job);

}  // namespace driver
