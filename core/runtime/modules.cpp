#include "core/runtime/modules.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>

#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

constexpr std::string_view device_prefix = "device_";

std::filesystem::path find_module_folder() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&find_module_folder), &library);
  std::error_code ignored;
  return std::filesystem::absolute(library.dli_fname, ignored).parent_path() / "tercet";
}

/// Found as the library loads: its path may be relative, and the program may change folder later.
const std::filesystem::path module_folder = find_module_folder();

template <class Module>
const Module& load_module(std::string_view prefix, std::string_view name, const char* symbol) {
  const std::string path = module_folder / std::string(prefix).append(name).append(".so");
  void* const library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) fail("cannot load {}: {}", path, dlerror());
  const auto* const module = static_cast<const Module*>(dlsym(library, symbol));
  dlclose(library);
  if (module == nullptr) fail("{} is no Tercet module: it does not export {}", path, symbol);
  if (module->interface_version != module_interface_version) {
    fail("{} was built for interface version {}, and this Tercet has {}", path, module->interface_version,
         module_interface_version);
  }
  return *module;
}

}  // namespace

std::vector<std::string> device_module_names() {
  std::vector<std::string> names;
  std::error_code no_folder;
  for (const auto& entry : std::filesystem::directory_iterator(module_folder, no_folder)) {
    const std::string stem = entry.path().stem();
    if (entry.path().extension() == ".so" && stem.starts_with(device_prefix)) {
      names.push_back(stem.substr(device_prefix.size()));
    }
  }
  std::ranges::sort(names);
  return names;
}

const DeviceModule& load_device_module(std::string_view name) {
  return load_module<DeviceModule>(device_prefix, name, "tercet_device");
}

const ImporterModule& load_importer_module(std::string_view format) {
  return load_module<ImporterModule>("importer_", format, "tercet_importer");
}

}  // namespace tercet
