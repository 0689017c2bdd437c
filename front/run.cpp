#include "front/run.hpp"

#include <getopt.h>

#include <array>
#include <random>

#include "cli/launch/protocol.hpp"
#include "common/base/duration.hpp"
#include "common/base/error.hpp"
#include "common/claims/environment.hpp"
#include "front/supervisor.hpp"

namespace nodeslot {
namespace {

// An inner `run` extends the outer one's id, so its jobs belong to both.
std::string new_launch_id() {
  std::random_device random;
  const std::string_view outer = trim(view(std::getenv(kLaunchVariable)));
  return fmt::format("{}{}{:08x}{:08x}", outer, outer.empty() ? "" : ".", random(), random());
}

int print_run_help() {
  fmt::print(R"({}
Usage: nodeslot run [OPTIONS] -- COMMAND...

Options:
  -h,--help                   Print this help message and exit
  --max-wait TIME             Cancel the jobs and exit 75 after this long in the queue

Example:
  nodeslot run --max-wait 2h -- ./launch.sh
)",
             kRunSummary);
  return 0;
}

}  // namespace

int run_launcher(std::span<char*> arguments) {
  constexpr std::string_view kUsage = "the form is `nodeslot run [--max-wait 2h] -- COMMAND...`";
  const std::array<option, 3> options = {
      {{"max-wait", required_argument, nullptr, 'w'}, {"help", no_argument, nullptr, 'h'}, {}}};
  const auto count = static_cast<int>(arguments.size());
  std::string max_wait;
  for (int found = 0;
       (found = getopt_long(count, arguments.data(), "+:h", options.data(), nullptr)) != -1;) {
    if (found == 'h') return print_run_help();
    if (found != 'w')
      fail("{} is unknown or has no value; {}", quote(arguments[optind - 1]), kUsage);
    max_wait = optarg;
    if (parse_duration(max_wait).value_or(0) < 0.1)
      fail("--max-wait takes a time with its unit, such as 90m or 2h, not {}", quote(max_wait));
  }
  if (optind == count) fail("name the launcher; {}", kUsage);
  const std::string launch = new_launch_id();
  setenv(kLaunchVariable, launch.c_str(), 1);
  return supervise(&arguments[optind], launch, max_wait);
}

}  // namespace nodeslot
