#include "plugins/gpu/settings.hpp"

#include <cstdlib>

#include "tercet/files.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet::gpu {
namespace {

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

TensorCores tensor_cores_named(std::string_view name) {
  if (name.empty() || name == "off") return TensorCores::off;
  if (name == "plain") return TensorCores::plain;
  if (name == "ptx") return TensorCores::ptx;
  fail("TERCET_GPU_TENSOR_CORES is '{}', which is none of off, plain, ptx", name);
}

}  // namespace

Settings Settings::from_environment() {
  return {tensor_cores_named(variable("TERCET_GPU_TENSOR_CORES")), variable("TERCET_GPU_TILE"),
          variable("TERCET_GPU_SEPARATE_BUFFERS") == "1", variable("TERCET_GPU_DUMP")};
}

void Settings::write_dump(const std::string& name, std::string_view text) const {
  if (dump.empty()) return;
  StagedFile file(dump / name);
  file.write(text);
  file.commit();
}

}  // namespace tercet::gpu
