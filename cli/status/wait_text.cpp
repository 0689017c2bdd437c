#include "cli/status/wait_text.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "common/base/duration.hpp"

namespace nodeslot {
namespace {

std::string jobs_ahead(size_t count) {
  return count == 0 ? "no job is ahead"
                    : counted(count, "job") + (count == 1 ? " is ahead" : " are ahead");
}

std::string protected_job(const PoolStatus& pool) {
  for (const Wait& wait : pool.queue) {
    if (wait.is_protected)
      return fmt::format("job {} ({})", wait.waiter.job->label, counted(wait.waiter.nodes, "node"));
  }
  return "a job";
}

std::string describe_cause(const PoolStatus& pool, size_t position, int64_t now) {
  const Wait& wait = pool.queue[position];
  const Job& job = *wait.waiter.job;
  const std::string name = printable(pool.limits->name);
  const std::string tier = printable(pool.tiers[wait.tier].name);
  const Usage& tier_usage = pool.tiers[wait.tier].usage;
  const std::string ahead = jobs_ahead(position);
  switch (wait.cause) {
    case Cause::held:
      return fmt::format("It is held ({}) until `scontrol release {}`.", job.reason,
                         job.submission_id());
    case Cause::dependency:
      return job.reason == "DependencyNeverSatisfied"
                 ? "It can never start: a job that it depends on has failed. Cancel it."
                 : "It waits for a job that it depends on.";
    case Cause::begin_time:
      return job.eligible_time > now ? "Its begin time has not come."
                                     : "Part of it has a later begin time.";
    case Cause::over_pool_cap:
      return fmt::format(
          "It can never start: pool {} is now capped at {}. Cancel it, or have the cap raised.",
          name, pool.usage.cap.value_or(0));
    case Cause::over_tier_cap:
      return fmt::format(
          "It can never start: tier {} of pool {} is now capped at {}. Cancel it, or have the cap "
          "raised.",
          tier, name, tier_usage.cap.value_or(0));
    case Cause::partition_down:
      return fmt::format("Partition {} is down.", printable(job.partitions));
    case Cause::nodes_down:
      return fmt::format(
          "Too few of the nodes that it may use are up: {} of pool {}'s {} are down or drained. It "
          "waits for their return.",
          pool.down, name, pool.nodes);
    case Cause::slurm_limit:
      return fmt::format("Slurm holds it for a reason other than a node cap: {}.", job.reason);
    case Cause::gate:
      return fmt::format(
          "The gate of tier {} is closed, so that {} that has waited longer than allowed can start "
          "in pool {}; {}.",
          tier, protected_job(pool), name, ahead);
    case Cause::tier_cap:
      return fmt::format("Tier {} of pool {} has {} of its cap of {} free and {}.", tier, name,
                         tier_usage.free(), tier_usage.cap.value_or(0), ahead);
    case Cause::pool_full:
      return fmt::format("Pool {} has {} of {} free and {}.", name, pool.usage.free(),
                         pool.usage.cap.value_or(0), ahead);
    case Cause::nodes_busy:
      return fmt::format("No cap holds it, but pool {}'s nodes are busy: {} of {} idle{}, and {}.",
                         name, pool.idle, pool.nodes,
                         pool.down > 0 ? fmt::format(", {} down or drained", pool.down) : "",
                         ahead);
    case Cause::scheduler: break;
  }
  return fmt::format("Pool {} has room and {}; it waits for Slurm's scheduler.", name, ahead);
}

}  // namespace

WaitText describe_wait(const PoolStatus& pool, size_t position, int64_t now) {
  const Wait& wait = pool.queue.at(position);
  WaitText text{fmt::format("Needs {}. {}", counted(wait.waiter.nodes, "node"),
                            describe_cause(pool, position, now)),
                ""};
  const auto protect_after = pool.limits->protect_after;
  if (wait.is_protected) {
    text.facts += " It is protected from overtaking.";
  } else if (protect_after && pool.limits->mode == Mode::enforce &&
             wait.waiter.obstacle == Obstacle::none) {
    const int64_t left = wait.waiter.since + *protect_after - now;
    if (left > 0) {
      text.countdown = fmt::format("Protected from overtaking in {}.", format_duration(left));
    } else {
      text.facts += " It is due for protection from overtaking.";
    }
  }
  return text;
}

std::optional<std::string> run_url(const Identity& identity) {
  const std::string& repository = identity[Claim::repository];
  const bool plain =
      lower(repository).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-/") ==
      std::string::npos;
  if (!plain || std::count(repository.begin(), repository.end(), '/') != 1 ||
      !parse_whole(identity[Claim::run_id]))
    return std::nullopt;
  const std::string_view server = view(std::getenv("GITHUB_SERVER_URL"));
  const uint64_t attempt = parse_whole(identity[Claim::run_attempt]).value_or(1);
  return fmt::format(
      "{}/{}/actions/runs/{}{}", server.empty() ? "https://github.com" : printable(server),
      repository, identity[Claim::run_id], attempt > 1 ? fmt::format("/attempts/{}", attempt) : "");
}

}  // namespace nodeslot
