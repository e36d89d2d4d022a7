// What libFuzzer calls. Beside its own flags, a program takes --target=NAME, --folder=SCRATCH, --words=FILE,
// --seconds=CPU_TIME and --seeds=FOLDER, which only writes the target's seeds.
#include "tests/fuzz/harness.hpp"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <sys/time.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <fstream>
#include <random>

#include "tercet/error.hpp"

namespace tercet::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view separator = "\n#--- ";
/// Of the processor's time, for one input. libFuzzer's own limit is on the clock, which a busy machine passes.
constexpr int max_seconds = 10;

Target target;
fs::path folder;
double seconds = 0;
std::vector<std::string> words{""};

bool is_plain_name(std::string_view name) {
  return !name.empty() && name.size() < 100 && std::isalpha(name.front()) != 0 && std::isalnum(name.back()) != 0 &&
         name.find("..") == name.npos &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-./") == name.npos;
}

/// The standard library's exceptions reach users as errors, but name no cause. An error may also quote the input.
void check_message(std::string_view message, std::string_view input) {
  for (const char* sign : {"_M_", "::at", "basic_string", "std::", "bad optional access", "bad_function_call"}) {
    if (message.find(sign) != message.npos && input.find(sign) == input.npos)
      report("an error without a cause: " + std::string(message));
  }
}

/// `donor` is empty where the pieces come from the file itself.
std::size_t write_mutation(std::string_view input, const Bundle& donor, std::uint8_t* out, std::size_t room,
                           unsigned seed) {
  std::minstd_rand random(seed);
  Bundle bundle = split(input);
  if (bundle.empty()) return 0;
  const std::size_t place = random() % 2 == 0 ? 0 : random() % bundle.size();
  mutate(bundle[place], donor.empty() ? std::string(bundle[place].bytes) : donor[place % donor.size()].bytes, words,
         random());
  const std::string result = join(bundle);
  return result.size() > room ? 0 : std::ranges::copy(result, out).out - out;
}

std::string_view as_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace

Bundle split(std::string_view input) {
  Bundle bundle;
  while (input.starts_with(separator)) {
    input.remove_prefix(separator.size());
    const std::string_view name = input.substr(0, input.find('\n'));
    if (!is_plain_name(name) || name.size() == input.size()) return {};
    input.remove_prefix(name.size() + 1);
    bundle.push_back({std::string(name), std::string(input.substr(0, input.find(separator)))});
    input.remove_prefix(bundle.back().bytes.size());
  }
  return bundle;
}

std::string join(const Bundle& bundle) {
  std::string input;
  for (const auto& [name, bytes] : bundle) input.append(separator).append(name).append("\n").append(bytes);
  return input;
}

fs::path write_files(const Bundle& bundle) {
  fs::remove_all(folder);
  for (const auto& [name, bytes] : bundle) {
    std::error_code is_a_file;
    fs::create_directories((folder / name).parent_path(), is_a_file);
    std::ofstream(folder / name, std::ios::binary) << bytes;
  }
  return folder / bundle.front().name;
}

void report(std::string_view fault) {
  std::fprintf(stderr, "SUMMARY: %.*s\n", static_cast<int>(fault.size()), fault.data());
  std::abort();
}

}  // namespace tercet::fuzz

using namespace tercet::fuzz;

extern "C" {

void* __interceptor_mmap(void*, std::size_t, int, int, int, off_t);

/// Lets AddressSanitizer see a read past the end of a mapped file.
void* mmap(void* addr, std::size_t len, int prot, int flags, int fd, off_t offset) noexcept {
  constexpr std::size_t page = 4096;
  void* const mapping = __interceptor_mmap(addr, len, prot, flags, fd, offset);
  if (mapping != MAP_FAILED && fd >= 0) __asan_poison_memory_region(static_cast<char*>(mapping) + len, -len % page);
  return mapping;
}

int LLVMFuzzerInitialize(int* argc, char*** argv) {
  std::map<std::string, std::string> flags;
  for (const std::string_view word : std::vector<std::string_view>(*argv, *argv + *argc)) {
    flags[std::string(word.substr(0, word.find('=')))] = word.substr(word.find('=') + 1);
  }
  folder = fs::path(flags.at("--folder")) / "files";
  seconds = std::strtod(flags["--seconds"].c_str(), nullptr);
  std::ifstream list(flags["--words"]);
  for (std::string word; list >> word;) words.push_back(word);
  target = targets().at(flags.at("--target"));
  std::signal(SIGPROF, [](int) { report("an input takes too long"); });
  if (!flags.contains("--seeds")) return 0;
  int count = 0;
  for (const Bundle& seed : target.seeds ? target.seeds() : std::vector<Bundle>()) {
    std::ofstream(fs::path(flags["--seeds"]) / std::to_string(count++), std::ios::binary) << join(seed);
  }
  std::_Exit(0);
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  // libFuzzer then stops, and prints its counts.
  if (seconds > 0 && static_cast<double>(std::clock()) > seconds * CLOCKS_PER_SEC) std::raise(SIGUSR1);
  Bundle bundle = split(as_text(data, size));
  if (bundle.empty()) return -1;
  const itimerval armed{.it_value = {max_seconds, 0}};
  const itimerval disarmed{};
  setitimer(ITIMER_PROF, &armed, nullptr);
  try {
    target.run(std::move(bundle));
  } catch (const tercet::Error& error) {
    check_message(error.what(), as_text(data, size));
  }
  setitimer(ITIMER_PROF, &disarmed, nullptr);
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room, unsigned seed) {
  const std::size_t written = write_mutation(as_text(data, size), {}, data, room, seed);
  return written > 0 ? written : size;
}

std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* data, std::size_t size, const std::uint8_t* other,
                                      std::size_t other_size, std::uint8_t* out, std::size_t room, unsigned seed) {
  return write_mutation(as_text(data, size), split(as_text(other, other_size)), out, room, seed);
}
}
