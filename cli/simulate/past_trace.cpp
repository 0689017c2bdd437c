// The cluster's history as a trace.
#include "cli/simulate/trace.hpp"
#include "cli/users.hpp"
#include "common/base/error.hpp"
#include "common/policy/match.hpp"

namespace nodeslot {
namespace {

// A record has no labels, so a job is taken to have had a tier's only if it was put in that tier.
uint32_t tier_of_record(const Pool& pool, const Record& record, std::string_view user) {
  Claims claims;
  claims.identity = record.identity;
  const Facts facts{user, pool.name, claims, record.requested_nodes};
  const auto chosen = std::find_if(pool.tiers.begin(), pool.tiers.end() - 1, [&](const Tier& tier) {
    return std::ranges::all_of(tier.when, [&](const Condition& condition) {
      return condition.key == Key::label ? tier.name == record.tier : holds(condition, facts);
    });
  });
  return static_cast<uint32_t>(chosen - pool.tiers.begin());
}

bool has_run_and_ended(const Stay& stay) {
  return stay.start_time != 0 && stay.end_time >= stay.start_time && !stay.nodes.empty();
}

}  // namespace

Trace trace_of_history(std::span<const Stay> stays, const Pool& pool, double max_score) {
  Trace trace;
  trace.origin_prefix = "job ";
  trace.header = {"submit", "run", "nodes", "seconds", "tier", "score", "repository", "workflow"};
  std::map<uint32_t, std::string> users;
  size_t unfinished = 0;
  size_t moved = 0;
  for (const Stay& stay : stays) {
    if (!stay.record || stay.record->pool != pool.name) continue;
    if (!has_run_and_ended(stay)) {
      ++unfinished;
      continue;
    }
    const Record& record = *stay.record;
    const Identity& identity = record.identity;
    if (!users.contains(stay.uid)) users[stay.uid] = user_name(stay.uid);
    const TraceJob job{stay.eligible_time != 0 ? stay.eligible_time : stay.start_time,
                       stay.end_time - stay.start_time,
                       static_cast<uint32_t>(stay.nodes.size()),
                       tier_of_record(pool, record, users[stay.uid]),
                       clamped_score(record.score, max_score),
                       origin_of(identity, stay.uid, stay.job, pool)};
    const std::string& tier = pool.tiers[job.tier].name;
    moved += tier != record.tier ? 1 : 0;
    std::string run = identity[Claim::run_id];
    if (!run.empty() && !identity[Claim::run_attempt].empty()) {
      run += "/" + identity[Claim::run_attempt];
    }
    trace.add(job, stay.job,
              {std::to_string(job.submit_time), run, std::to_string(job.nodes),
               std::to_string(job.seconds), tier, fmt::format("{}", record.score),
               identity[Claim::repository], identity[Claim::workflow]},
              identity[Claim::repository]);
  }
  if (trace.jobs.empty()) {
    fail("no job of pool {} has run and ended in that time; try a longer --since", pool.name);
  }
  if (trace.jobs.size() > kMostTraceJobs) {
    fail("that time has over {} jobs; try a shorter --since", kMostTraceJobs);
  }
  if (unfinished > 0) {
    trace.notes.push_back("Left out, with no known run time: " + counted(unfinished, "job"));
  }
  if (moved > 0) {
    trace.notes.push_back("In another tier under this policy: " + counted(moved, "job"));
  }
  for (const Tier& tier : pool.tiers) {
    if (std::ranges::count(tier.when, Key::label, &Condition::key) == 0) continue;
    trace.notes.push_back(fmt::format(
        "Tier {} needs a label, and labels are not recorded, so it gets only jobs that ran in it",
        tier.name));
  }
  return trace;
}

}  // namespace nodeslot
