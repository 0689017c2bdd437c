#include "workflow/actions.hpp"

#include <cstdlib>
#include <fstream>

#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"

namespace nodeslot {
namespace {

void report(std::string_view level, std::string_view lines) {
  for (const std::string& line : split(lines, '\n')) {
    if (!under_actions()) {
      fmt::print(stderr, "nodeslot-ci: {}: {}\n", level, printable(line));
      continue;
    }
    // The runner would decode %0A to a new line.
    std::string escaped;
    for (const char c : printable(line)) escaped += c == '%' ? "%25" : std::string(1, c);
    fmt::print(stderr, "::{} title=nodeslot-ci::{}\n", level, escaped);
  }
}

}  // namespace

bool under_actions() { return view(std::getenv("GITHUB_ACTIONS")) == "true"; }

void report_error(std::string_view lines) { report("error", lines); }
void report_warning(std::string_view lines) { report("warning", lines); }

void export_variable(std::string_view name, std::string_view value) {
  const std::string path(view(std::getenv("GITHUB_ENV")));
  if (path.empty()) fail("GITHUB_ENV is not set; --github-env works only in a workflow's step");
  std::ofstream file(path, std::ios::app);
  if (!(file << name << '=' << value << '\n' << std::flush)) fail_with_errno("write", path);
}

}  // namespace nodeslot
