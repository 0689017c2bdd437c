// What both commands share in their use of CLI11. A header, since only their main files need it.
#pragma once

#include <CLI/CLI.hpp>
#include <cstdio>
#include <functional>
#include <map>
#include <string>

#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace nodeslot {

class CommandLine {
 public:
  CommandLine(const char* name, const char* summary, const char* version) : app_(summary, name) {
    app_.set_version_flag("--version", version);
    app_.require_subcommand(0, 1);
    app_.failure_message([](const CLI::App* /*app*/, const CLI::Error& error) {
      return printable(error.what()) + "\nRun with --help for more information.\n";
    });
  }

  CLI::App* add(const char* name, const char* summary, const char* example,
                std::function<int()> run) {
    CLI::App* command = app_.add_subcommand(name, summary);
    command->footer(std::string("Example:\n  ") + example);
    commands_.emplace(command, std::move(run));
    return command;
  }

  // A usage error gives status 1, since other statuses have meanings of their own.
  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : 1;
    }
    if (app_.get_subcommands().empty()) {
      std::fputs(app_.help().c_str(), stderr);
      return 1;
    }
    const int status = commands_.at(app_.get_subcommands().front())();
    if (std::fflush(stdout) != 0) fail_with_errno("write", "the output");
    return status;
  }

 private:
  CLI::App app_;
  std::map<CLI::App*, std::function<int()>> commands_;
};

// The first of `formats` is the default.
template <class Format>
void add_format(CLI::App* command, Format& format,
                const std::vector<std::pair<std::string, Format>>& formats) {
  Strings names;
  for (const auto& [name, value] : formats) names.push_back(name);
  const std::map<std::string, Format> by_name(formats.begin(), formats.end());
  command
      ->add_option_function<std::string>(
          "--format", [&format, by_name](const std::string& name) { format = by_name.at(name); },
          "The output's form (default: " + names.front() + ")")
      ->check(CLI::IsMember(names));
}

}  // namespace nodeslot
