#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

// A program's command line as plain data, so that only one source file pays for compiling CLI11.
namespace tercet::apps {

/// Takes one value of an option. Throws `Error` with the cause alone if the value is bad.
using Setter = std::function<void(const std::string&)>;

enum class Arity : std::uint8_t {
  optional,
  required,
  repeatable,  ///< `-d A -d B`
  list,        ///< `-i a b -i c`
  flag,        ///< No value, or an attached one such as `--flag=false`.
  truth        ///< A flag that may be followed by true or false.
};

struct Option {
  /// Such as {"-o", "--output"}, {"-niter"}, or {"MODEL"} for a positional argument.
  std::vector<std::string> names;
  std::string value_name;
  std::string help;
  Setter set;
  Arity arity = Arity::optional;
};

std::vector<Option> concatenated(std::initializer_list<std::vector<Option>> groups);

struct Command {
  std::string name;
  std::string description;
  std::vector<Option> options{};
  std::function<void()> run{};
  std::vector<Command> subcommands{};
};

/// All of `main`: parses, runs, and prints any error. Returns 0, 1 for a failure, or 2 for a bad command line.
int run_program(const Command& program, int argc, char** argv);

Setter into(bool& target);
Setter into(std::string& target);
Setter into(std::filesystem::path& target);
Setter into(std::vector<std::string>& target);
Setter into(int& target, int min, int max);
/// Ignores letter case.
Setter one_of(std::string& target, std::vector<std::string> choices);

}  // namespace tercet::apps
