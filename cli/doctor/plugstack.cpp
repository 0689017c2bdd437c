#include "cli/doctor/plugstack.hpp"

#include <fmt/core.h>
#include <glob.h>

#include <filesystem>
#include <span>
#include <sstream>

#include "cli/doctor/plugin_files.hpp"
#include "common/base/files.hpp"

namespace nodeslot {
namespace {

namespace fs = std::filesystem;
using Level = Finding::Level;
constexpr const char* kSpankFile = "spank_nodeslot.so";

struct StackLine {
  std::string where;
  bool required = false;
  std::string path;
};

void find_stack_lines(const fs::path& file, int depth, std::vector<StackLine>& found) {
  std::error_code unused;
  if (depth > 8 || !fs::is_regular_file(file, unused)) return;
  std::istringstream lines(read_file(file, 1 << 20));
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    std::string keyword;
    std::string path;
    std::istringstream(line.substr(0, line.find('#'))) >> keyword >> path;
    if (keyword == "include") {
      glob_t matches{};
      glob((file.parent_path() / path).c_str(), 0, nullptr, &matches);
      const std::span names(matches.gl_pathv, matches.gl_pathc);
      const Strings included(names.begin(), names.end());
      globfree(&matches);
      for (const std::string& one : included) find_stack_lines(one, depth + 1, found);
    } else if (fs::path(path).filename().string().find("nodeslot") != std::string::npos) {
      found.push_back({fmt::format("{}:{}", file.string(), number), keyword != "optional", path});
    }
  }
}

}  // namespace

void check_plugstack(const LocalConfig& config, bool may_be_unlisted, Findings& findings) {
  if (config.plugstack.empty()) {
    findings.add(
        Level::note, "spank-unchecked",
        "this host fetches plugstack.conf from the controller; run doctor there to check it");
  }
  std::vector<StackLine> lines;
  find_stack_lines(config.plugstack, 0, lines);
  if (lines.empty() && (may_be_unlisted || config.plugstack.empty()))
    return check_spank_file(config.plugin_folders, kSpankFile, findings);
  if (lines.empty()) {
    return findings.add(
        Level::broken, "spank-missing",
        config.plugstack + " does not list the SPANK plugin, so salloc and srun send no claims",
        fmt::format(
            "add the line `optional {}`, or pass --controller-only if no runner submits from here",
            kSpankFile));
  }
  if (lines.size() > 1) {
    findings.add(Level::warning, "spank-twice",
                 fmt::format("the SPANK plugin is listed twice, at {} and {}", lines[0].where,
                             lines[1].where),
                 "keep one line");
  }
  for (const StackLine& line : lines) {
    if (!line.required) continue;
    findings.add(Level::warning, "spank-required",
                 line.where +
                     " makes the SPANK plugin required, so every job fails on a host where it is "
                     "missing or out of date",
                 "change `required` to `optional`");
  }
  check_spank_file(config.plugin_folders, lines.front().path, findings);
}

}  // namespace nodeslot
