#include "scheduler/estimates.hpp"

#include <fmt/core.h>

#include "scheduler/tuning.hpp"

namespace nodeslot {
namespace {

uint64_t sized_key(uint64_t workflow, uint32_t nodes) { return workflow + nodes; }

}  // namespace

Origin origin_of(const Identity& identity, uint32_t uid, uint32_t job) {
  const std::hash<std::string> hash;
  const std::string& repository = identity[Claim::repository];
  const std::string& workflow = identity[Claim::workflow];
  const std::string& run = identity[Claim::run_id];
  return {run.empty() ? job
                      : hash(fmt::format("{}\n{}\n{}\n{}", uid, repository, run,
                                         identity[Claim::run_attempt])),
          repository.empty() && workflow.empty() ? 0 : hash(repository + "\n" + workflow)};
}

void Estimates::RecentMean::add(double seconds, int64_t window) {
  value += (seconds - value) / static_cast<double>(std::min(++count, window));
}

void Estimates::learn(Origin origin, uint32_t nodes, int64_t submit_time, int64_t seconds) {
  const auto length = static_cast<double>(seconds);
  RunFacts& run = runs_[origin.run];
  run.length.add(length, kRunWindow);
  run.first_submission = std::min(run.first_submission, submit_time);
  pool_.add(length, kPoolWindow);
  if (origin.workflow == 0) return;
  workflows_[origin.workflow].add(length, kWorkflowWindow);
  workflows_[sized_key(origin.workflow, nodes)].add(length, kSizeWindow);
}

double Estimates::usual_length(uint64_t workflow, uint32_t nodes) const {
  if (workflow != 0) {
    for (const uint64_t key : {sized_key(workflow, nodes), workflow}) {
      if (const auto found = workflows_.find(key); found != workflows_.end())
        return found->second.value;
    }
  }
  // Most jobs are far shorter than the mean, which a few long ones raise. A low guess also gets a
  // new run started, and so measured.
  return pool_.count > 0 ? pool_.value / 4 : kFirstGuess;
}

int64_t Estimates::length(Origin origin, uint32_t nodes, const RunProgress& progress) const {
  double seconds = 0;
  if (const auto run = runs_.find(origin.run); run != runs_.end()) {
    // The first jobs to end are the short ones and the failures, so those that still run count too.
    const RecentMean& ended = run->second.length;
    const auto running = static_cast<double>(progress.jobs);
    const auto count = static_cast<double>(std::min(ended.count, kRunWindow));
    const double of_running =
        std::max(running * ended.value, 1.5 * static_cast<double>(progress.summed_age));
    seconds = (count * ended.value + of_running) / (count + running);
  } else {
    // With nothing else to go by, a job is halfway through.
    seconds = std::max(usual_length(origin.workflow, nodes),
                       2 * static_cast<double>(progress.greatest_age));
  }
  return std::max<int64_t>(static_cast<int64_t>(seconds), 1);
}

int64_t Estimates::first_submission(uint64_t run) const {
  const auto found = runs_.find(run);
  return found != runs_.end() ? found->second.first_submission : INT64_MAX;
}

int64_t time_left(int64_t length, int64_t age) {
  return std::max({length - age, age / 4, int64_t{1}});
}

}  // namespace nodeslot
