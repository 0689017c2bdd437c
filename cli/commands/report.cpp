#include <ctime>

#include "cli/commands/commands.hpp"
#include "cli/report/formats.hpp"
#include "cli/slurm/controller.hpp"
#include "cli/slurm/sacct.hpp"
#include "common/base/error.hpp"

namespace nodeslot {

int run_report(const ReportOptions& options) {
  const int64_t now = std::time(nullptr);
  const Period period = read_period(options.since, options.until, now);
  // A workflow run may begin before the period, or end after it.
  constexpr int64_t kMargin = 86'400;
  Strings filters;
  if (const int64_t ago = now - period.to - kMargin; ago > 0)
    filters.push_back(fmt::format("--endtime=now-{}", ago));
  std::vector<Stay> runs = load_runs(std::max<int64_t>(period.from - kMargin, 1), filters);
  try {
    add_live_jobs(runs, load_snapshot());
  } catch (const Error& error) {
    fmt::print(stderr, "nodeslot: {}; jobs that have not ended are left out\n", error.what());
  }
  const Report report = make_report(std::move(runs), period);
  fmt::print("{}", (options.format == Format::json       ? report_as_json
                    : options.format == Format::csv      ? report_as_csv
                    : options.format == Format::markdown ? report_as_markdown
                                                         : report_as_tables)(report));
  return 0;
}

}  // namespace nodeslot
