// usage: DRIVER MODEL CACHE_DIR SECONDS OUTPUT ELEMENTS RESULT_FILE [NAME f32|i64|u8 SIZE,SIZE... FILE]...
// Prints the ms to the first result, the peak of resident memory in MB, and the median ms of an inference over SECONDS.

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "benchmarks/drivers/driver.hpp"

namespace driver {
namespace {

using Clock = std::chrono::steady_clock;

double ms_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

Input read_input(std::span<const std::string> words) {
  Input input{words[0], words[1] == "i64", {}, std::vector<char>(std::filesystem::file_size(words[3]))};
  std::istringstream sizes(words[2]);
  for (std::string size; std::getline(sizes, size, ',');) input.shape.push_back(std::stoll(size));
  std::ifstream(words[3], std::ios::binary).read(input.bytes.data(), std::ssize(input.bytes));
  return input;
}

double peak_megabytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024 / 1e6;
}

/// Short inferences are timed a thousand at once, so that reading the clock does not count.
double median_ms(Engine& engine, double seconds) {
  std::vector<double> times;
  int batch = 1;
  for (const auto begin = Clock::now(); times.size() < 2 || ms_since(begin) < seconds * 1000;) {
    const auto start = Clock::now();
    for (int run = 0; run < batch; ++run) engine.infer();
    times.push_back(ms_since(start) / batch);
    if (times.back() < 0.1) batch = 1000;
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void run(std::span<const std::string> words) {
  constexpr std::size_t first_input = 6;
  if (words.size() < first_input || (words.size() - first_input) % 4 != 0) throw std::runtime_error("wrong arguments");
  Job job{.model = words[0], .cache_dir = words[1], .output = words[3], .output_size = std::stoul(words[4])};
  for (std::size_t place = first_input; place < words.size(); place += 4) {
    job.inputs.push_back(read_input(words.subspan(place)));
    job.takes_frame = words[place + 1] == "u8";
  }

  const auto start = Clock::now();
  const std::unique_ptr<Engine> engine = start_engine(job);
  engine->infer();
  const double first_ms = ms_since(start);
  std::ofstream(words[5], std::ios::binary)
      .write(reinterpret_cast<const char*>(engine->output()), job.output_size * sizeof(float));
  const double steady_ms = median_ms(*engine, std::stod(words[2]));
  std::cout << first_ms << ' ' << peak_megabytes() << ' ' << steady_ms << '\n';
}

}  // namespace
}  // namespace driver

int main(int argc, char** argv) {
  try {
    driver::run(std::vector<std::string>(argv + 1, argv + argc));
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
