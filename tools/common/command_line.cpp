#include "tools/common/command_line.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <set>

#include "tercet/core.hpp"
#include "tercet/error.hpp"
#include "tools/common/terminal.hpp"
#include "tools/common/text.hpp"

namespace tercet::apps {
namespace {

/// CLI11 refuses `-data_shape` beside `-d`, so it is shown such names with a second dash, and users never are.
class SingleDashNames {
 public:
  std::string declare(const std::string& name) {
    if (name.size() > 2 && name[0] == '-' && name[1] != '-') names_.insert(name);
    return for_parser(name);
  }

  std::string for_parser(const std::string& argument) const {
    return names_.contains(argument.substr(0, argument.find('='))) ? '-' + argument : argument;
  }

  std::string for_user(std::string text) const {
    for (const std::string& name : names_) {
      for (const char end : {' ', ',', ':'}) {
        text = replace_all(text, "  -" + name + end, "   " + name + end);  // Keeps the help's columns.
        text = replace_all(text, '-' + name + end, name + end);
      }
    }
    return text;
  }

 private:
  std::set<std::string> names_;
};

void declare(CLI::App& app, const Option& option, SingleDashNames& single_dash) {
  std::vector<std::string> names = option.names;
  for (std::string& name : names) name = single_dash.declare(name);
  const auto take = [&option](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) option.set(value);
    } catch (const Error& error) {
      throw CLI::ValidationError(option.names.front(), error.what());
    }
    return true;
  };
  CLI::Option& added = *app.add_option(join(names, ","), take, option.help);
  added.option_text(option.value_name.empty() ? " " : option.value_name);
  switch (option.arity) {
    case Arity::optional: break;
    case Arity::required: added.required(); break;
    case Arity::repeatable: added.take_all(); break;
    case Arity::list: added.expected(1, -1)->allow_extra_args()->take_all(); break;
    case Arity::flag: added.expected(0)->take_last(); break;
    case Arity::truth: added.expected(0, 1)->take_last(); break;
  }
}

void declare(CLI::App& app, const Command& command, SingleDashNames& single_dash) {
  for (const Option& option : command.options) declare(app, option, single_dash);
  for (const Command& subcommand : command.subcommands) {
    declare(*app.add_subcommand(subcommand.name, subcommand.description), subcommand, single_dash);
  }
}

const Command* chosen(const Command& command, const CLI::App& app) {
  if (command.run) return &command;
  std::vector<std::string> names;
  for (const Command& subcommand : command.subcommands) {
    if (app.got_subcommand(subcommand.name)) return chosen(subcommand, *app.get_subcommand(subcommand.name));
    names.push_back(subcommand.name);
  }
  throw CLI::ValidationError("give a command: " + join(names, ", "));
}

/// Gives the command to run, or null once the help or the version is printed. Throws `CLI::Error` for bad usage.
const Command* parse(const Command& program, int argc, char** argv, SingleDashNames& single_dash) {
  CLI::App app(program.description, program.name);
  app.set_version_flag("--version", fmt::format("Tercet {}", version()));
  app.require_subcommand(0, 1);
  declare(app, program, single_dash);

  std::vector<std::string> reversed;
  for (int index = argc - 1; index > 0; --index) reversed.push_back(single_dash.for_parser(argv[index]));
  try {
    app.parse(reversed);
  } catch (const CLI::CallForHelp&) {
    print(single_dash.for_user(app.help()));
    return nullptr;
  } catch (const CLI::CallForVersion&) {
    print(app.version() + '\n');
    return nullptr;
  }
  return chosen(program, app);
}

/// Later lines are indented, so that a name with a line break in it cannot pose as another message.
void print_error(const std::string& program, const std::string& message) {
  std::vector<std::string> lines = split(message, '\n');
  for (std::string& line : lines) line = printable(trimmed(line));
  std::fputs(fmt::format("{}: error: {}\n", program, join(lines, "\n  ")).c_str(), stderr);
}

}  // namespace

std::vector<Option> concatenated(std::initializer_list<std::vector<Option>> groups) {
  std::vector<Option> all;
  for (const std::vector<Option>& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

int run_program(const Command& program, int argc, char** argv) {
  // Past a limit on file size, a write then fails with a message and cleans up.
  std::signal(SIGXFSZ, SIG_IGN);
  SingleDashNames single_dash;
  try {
    if (const Command* const command = parse(program, argc, argv, single_dash)) command->run();
    return 0;
  } catch (const CLI::Error& error) {
    print_error(program.name, single_dash.for_user(fmt::format("{} (see --help)", error.what())));
    return 2;
  } catch (const std::bad_alloc&) {
    print_error(program.name, "out of memory");
  } catch (const std::exception& error) {
    print_error(program.name, error.what());
  }
  return 1;
}

Setter into(bool& target) {
  return [&target](const std::string& value) {
    target = true;
    if (!value.empty() && !CLI::detail::lexical_cast(value, target)) {
      throw Error(fmt::format("'{}' is neither true nor false", value));
    }
  };
}

Setter into(std::string& target) {
  return [&target](const std::string& value) { target = value; };
}

Setter into(std::filesystem::path& target) {
  return [&target](const std::string& value) {
    if (value.empty()) throw Error("the path is empty");
    target = value;
  };
}

Setter into(std::vector<std::string>& target) {
  return [&target](const std::string& value) { target.push_back(value); };
}

Setter into(int& target, int min, int max) {
  return [&target, min, max](const std::string& value) { target = parse_integer(value, min, max); };
}

Setter one_of(std::string& target, std::vector<std::string> choices) {
  return [&target, choices = std::move(choices)](const std::string& value) {
    target = lower_case(value);
    if (std::ranges::find(choices, target) == choices.end()) {
      throw Error(fmt::format("'{}' is none of {}", value, join(choices, ", ")));
    }
  };
}

}  // namespace tercet::apps
