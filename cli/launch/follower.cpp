// The half of `nodeslot run` that talks to Slurm; see protocol.hpp.
#include <poll.h>

#include <ctime>

#include "cli/commands/commands.hpp"
#include "cli/launch/launch_jobs.hpp"
#include "cli/launch/protocol.hpp"
#include "cli/launch/wait_explainer.hpp"
#include "cli/slurm/actions.hpp"
#include "cli/slurm/plugin_probe.hpp"
#include "common/base/duration.hpp"
#include "common/base/error.hpp"
#include "common/base/files.hpp"
#include "common/io/github.hpp"

namespace nodeslot {
namespace {

// Paces a question to slurmctld: often after a change, and seldom in a long wait, since every
// runner of the cluster may be asking.
class PollPace {
 public:
  explicit PollPace(std::chrono::seconds longest) : longest_(longest) {}

  void restart() { due_ = since_ = Clock::now(); }

  bool take_turn() {
    const auto now = Clock::now();
    if (now < due_) return false;
    due_ =
        now + std::clamp<Clock::duration>((now - since_) / 10, std::chrono::seconds(1), longest_);
    return true;
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::duration longest_;
  Clock::time_point since_ = Clock::now();
  Clock::time_point due_ = since_;
};

void tell_front(std::string_view line) {
  const std::string text = printable(line) + '\n';
  // The front may be gone, and the jobs must still be cancelled.
  [[maybe_unused]] const ssize_t ignored = write(STDOUT_FILENO, text.data(), text.size());
}

class Follower {
 public:
  Follower(std::string launch, double max_wait) : launch_(std::move(launch)), max_wait_(max_wait) {}

  void follow() {
    do {
      wait_for_order();
      if (has_ended_ || is_cancelling_ || looks_.take_turn()) attempt(&Follower::look);
      if (has_ended_ || is_cancelling_) continue;
      if (!waiting_.empty() && explanations_.take_turn()) explainer_.ask_about(waiting_);
      for (const std::string& line : explainer_.take_news(waiting_)) tell_front(line);
      // Some launchers hang after a refusal.
      if (live_.empty() && probes_.take_turn()) attempt(&Follower::report_refusals);
    } while (!has_ended_ || (is_cancelling_ && (!live_.empty() || !problem_.empty())));
    attempt(&Follower::sum_up);
    attempt(&Follower::report_refusals);
  }

 private:
  void wait_for_order() {
    constexpr int kTickMilliseconds = 200;
    constexpr unsigned kLastSeconds = 60;
    pollfd front = {has_ended_ ? -1 : STDIN_FILENO, POLLIN, 0};
    if (poll(&front, 1, kTickMilliseconds) <= 0) return;
    char order = 0;
    const bool is_closed = read(STDIN_FILENO, &order, 1) != 1;
    is_cancelling_ = is_cancelling_ || is_closed || order == kCancelJobs;
    has_ended_ = is_closed || order == kLauncherEnded;
    // It may outlive the front, to finish cancelling on a slow controller.
    if (has_ended_) alarm(kLastSeconds);
  }

  void attempt(void (Follower::*action)()) {
    try {
      (this->*action)();
    } catch (const Error& error) {
      if (std::exchange(problem_, error.what()) != error.what()) tell_front(problem_);
    }
  }

  void look() {
    std::vector<Job> jobs = load_jobs_of(getuid());
    problem_.clear();
    std::erase_if(jobs, [&](const Job& job) {
      return job.admin_comment.find(launch_) == std::string::npos ||
             !is_of_launch(job.record().value_or(Record{}).launch, launch_);
    });
    for (const std::string& line : jobs_.update(jobs, std::time(nullptr))) {
      tell_front(line);
      looks_.restart();
      explanations_.restart();
    }
    waiting_.clear();
    live_.clear();
    for (const Job& job : jobs) {
      if (job.state == Job::State::pending) waiting_.insert(job.id);
      if (job.state == Job::State::ended) continue;
      if (live_.insert(job.submission_id()).second && is_cancelling_) cancel_job(job);
    }
    if (max_wait_ > 0 && !waiting_.empty() && !is_cancelling_ &&
        static_cast<double>(jobs_.queue_seconds()) > max_wait_) {
      tell_front(fmt::format(
          "{}the launcher's jobs have spent {} in Slurm's queue, which is more than --max-wait",
          kWaitedTooLongLine, format_duration(jobs_.queue_seconds())));
    }
  }

  void report_refusals() {
    const auto plugin = probe_plugin(load_local_config(), launch_);
    for (const std::string& message : plugin ? plugin->refusals : Strings{})
      tell_front(std::string(kRefusedLine) + message);
  }

  void sum_up() {
    if (jobs_.empty()) {
      if (problem_.empty()) tell_front("The launcher submitted no job to a nodeslot pool.");
      return;
    }
    for (const uint32_t job : live_)
      tell_front(fmt::format("Job {0} outlives the launcher; `scancel {0}` ends it.", job));
    tell_front(jobs_.totals());
    append_to_runner_file("GITHUB_STEP_SUMMARY", jobs_.markdown());
  }

  std::string launch_;
  double max_wait_;
  LaunchJobs jobs_;
  WaitExplainer explainer_;
  std::set<uint32_t> waiting_;
  std::set<uint32_t> live_;  // as sbatch numbered them
  std::string problem_;      // since the last good look
  bool is_cancelling_ = false;
  bool has_ended_ = false;
  PollPace looks_{std::chrono::seconds(5)};
  PollPace explanations_{std::chrono::seconds(30)};
  PollPace probes_{std::chrono::seconds(60)};
};

}  // namespace

int run_follower(const std::string& launch, double max_wait) {
  Follower follower(launch, max_wait);
  follower.follow();
  // Without waiting for the explainer's thread.
  _exit(0);
}

}  // namespace nodeslot
