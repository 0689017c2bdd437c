#include "simulator/simulator.hpp"

#include "simulator/ci_system.hpp"
#include "simulator/pools.hpp"

namespace nodeslot {
namespace {

template <class Slurm>
Simulation replay(const Pool& pool, std::span<const TraceJob> jobs, Runners runners) {
  Slurm slurm(pool, jobs);
  CiSystem ci(jobs, runners, pool.timeout);
  Choice choice;
  while (ci.next_event() != INT64_MAX) {
    const int64_t now = std::min(ci.next_event(), choice.look_again);
    for (const uint32_t job : ci.advance_to(now)) slurm.remove(job, ci.results[job]);
    while (const auto job = ci.dispatch(now)) slurm.submit(*job, now);
    choice = slurm.choose(now);
    for (const uint32_t job : choice.starts) ci.start(job, now);
  }
  return {std::move(ci.results), slurm.hid_jobs};
}

}  // namespace

uint32_t largest_job(const Pool& pool, uint32_t tier) {
  return std::min(pool.size(), tier_cap(pool, pool.tiers[tier]).value_or(UINT32_MAX));
}

Simulation simulate_planner(const Pool& pool, std::span<const TraceJob> jobs, Runners runners) {
  return replay<PlannedPool>(pool, jobs, runners);
}

Simulation simulate_plain_cap(const Pool& pool, std::span<const TraceJob> jobs, Runners runners) {
  Pool plain = pool;
  for (Tier& tier : plain.tiers) tier.max_nodes.reset();
  return replay<PlainCap>(plain, jobs, runners);
}

}  // namespace nodeslot
