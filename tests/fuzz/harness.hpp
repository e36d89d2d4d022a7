#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tercet::fuzz {

struct Part {
  std::string name;
  std::string bytes;
};

/// One input of a fuzzer: some files, each behind a line "#--- NAME". The first is the one to open.
using Bundle = std::vector<Part>;

/// Empty if a name is no plain relative path.
Bundle split(std::string_view input);
std::string join(const Bundle& bundle);

/// Writes the files to a folder of their own, in place of the last ones, and gives the path of the first.
std::filesystem::path write_files(const Bundle& bundle);

/// Ends the process as a crash does.
[[noreturn]] void report(std::string_view fault);

struct Target {
  /// May throw `Error`, with a message for users.
  std::function<void(Bundle)> run;
  /// Those that seeds.py cannot make.
  std::function<std::vector<Bundle>()> seeds{};
};

/// Each program defines its own.
std::map<std::string, Target> targets();

/// One random change that tends to leave the file well formed. It may take a piece of the file `donor`, or one of
/// `words`.
void mutate(Part& part, std::string_view donor, const std::vector<std::string>& words, unsigned seed);

/// Each makes a file's checksums right again, as far as it can find them.
void reseal_archive(std::string& file);
void reseal_checkpoint_index(std::string& file);

}  // namespace tercet::fuzz
