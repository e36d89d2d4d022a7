#include "core/runtime/modules.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <sstream>

#include "tercet/plugin/companion.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

constexpr std::string_view device_prefix = "device_";
constexpr std::string_view importer_prefix = "importer_";

std::filesystem::path find_module_folder() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&find_module_folder), &library);
  std::error_code ignored;
  return std::filesystem::absolute(library.dli_fname, ignored).parent_path() / "tercet";
}

/// Found as the library loads: its path may be relative, and the program may change folder later.
const std::filesystem::path module_folder = find_module_folder();

/// The files by their names without the prefix. Those in the folders of TERCET_PLUGIN_PATH add to Tercet's own.
std::map<std::string, std::filesystem::path> find_modules(std::string_view prefix) {
  std::vector<std::filesystem::path> folders{module_folder};
  const char* const variable = secure_getenv("TERCET_PLUGIN_PATH");
  std::istringstream more(variable != nullptr ? variable : "");
  for (std::string folder; std::getline(more, folder, ':');) folders.emplace_back(folder);

  std::map<std::string, std::filesystem::path> files;
  for (const std::filesystem::path& folder : folders) {
    std::error_code no_folder;
    for (const auto& entry : std::filesystem::directory_iterator(folder, no_folder)) {
      const std::string stem = entry.path().stem();
      if (entry.path().extension() == ".so" && stem.starts_with(prefix))
        files.emplace(stem.substr(prefix.size()), entry);
    }
  }
  return files;
}

template <class Module>
const Module& load_module(std::string_view prefix, std::string_view name, const char* symbol) {
  const auto files = find_modules(prefix);
  const auto found = files.find(std::string(name));
  if (found == files.end()) fail("this Tercet has no {}{}.so in {}", prefix, name, module_folder.string());
  const std::string path = found->second;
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
  for (const auto& [name, file] : find_modules(device_prefix)) names.push_back(name);
  return names;
}

std::string describe_importer_files() {
  std::string text;
  std::error_code gone;
  for (const auto& [name, file] : find_modules(importer_prefix)) {
    text += name + ' ' + std::to_string(file_size(file, gone)) + ' ' +
            std::to_string(last_write_time(file, gone).time_since_epoch().count()) + '\n';
  }
  return text;
}

const DeviceModule& load_device_module(std::string_view name) {
  return load_module<DeviceModule>(device_prefix, name, "tercet_device");
}

const void* load_companion(std::string_view name) {
  struct Start {
    int interface_version;
  };
  return &load_module<Start>("companion_", name, "tercet_companion");
}

const ImporterModule& load_importer_module(std::string_view format) {
  return load_module<ImporterModule>(importer_prefix, format, "tercet_importer");
}

}  // namespace tercet
