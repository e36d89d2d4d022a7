#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tercet/tercet.hpp"

// A small model that every device computes exactly, and inputs that all differ.
namespace tercet::soak {

/// Enough for the CPU to give bf16 to oneDNN.
inline constexpr std::int64_t channels = 16;

struct Setting {
  std::string name;
  std::string device;
  CompileOptions options{};
};

/// Every device, and every way of combining them; or only the one that TERCET_SOAK_DEVICE names.
std::vector<Setting> settings();
void PrintTo(const Setting& setting, std::ostream* out);

/// `full` times the variable TERCET_SOAK, or `brief` without it.
int count_of(int full, int brief);

/// The layers "first", "second" and "sum", on pictures of any number and size.
Model make_model();
/// No other number gives these elements.
Tensor question(std::int64_t number, std::int64_t pictures = 1, std::int64_t rows = 2, std::int64_t columns = 2);
/// Whether the request's output is the model's for its input.
testing::AssertionResult is_answered(InferRequest& request);

/// Runs any model on inputs whose sizes and values follow from `number`, and gives the bytes of all its outputs.
std::string outputs_for(int number, const CompiledModel& model, InferRequest& request);

/// An empty folder that goes with this object.
struct Folder {
  Folder();
  Folder(const Folder&) = delete;
  ~Folder();

  std::filesystem::path path;
};

}  // namespace tercet::soak
