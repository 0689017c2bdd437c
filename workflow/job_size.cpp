#include "workflow/job_size.hpp"

#include <cmath>
#include <set>

#include "common/base/error.hpp"
#include "common/claims/claims.hpp"

namespace nodeslot {
namespace {

uint32_t checked(const Count& count, uint32_t least = 1) {
  if (!count.text) fail("{} is missing, and the estimate needs it", count.name);
  const auto value = parse_real(trim(*count.text));
  if (!value || *value != std::floor(*value) || *value < least || *value > kMaxNodeCount) {
    fail("{} must be a whole number from {} to {}, not {}", count.name, least, kMaxNodeCount,
         quote(*count.text));
  }
  return static_cast<uint32_t>(*value);
}

uint32_t total(double nodes) {
  if (nodes < 1 || nodes > kMaxNodeCount) fail("the job adds up to {:.0f} nodes", nodes);
  return static_cast<uint32_t>(nodes);
}

std::optional<uint32_t> stated_nodes(const Role& role) {
  // Only a role with no workers, as in an aggregated job, has no nodes.
  const bool idle = role.workers.text == "0";
  std::optional<uint32_t> nodes;
  for (const Count& count : role.nodes) {
    const uint32_t value = checked(count, idle ? 0 : 1);
    if (nodes && *nodes != value)
      fail("conflicting {} settings, {} and {}; keep one", count.name, *nodes, value);
    nodes = value;
  }
  return nodes;
}

double gpus_of(const Role& role) {
  const double workers = checked(role.workers, 0);
  if (workers == 0) return 0;
  const auto or_one = [](const Count& count) { return count.text ? checked(count) : 1; };
  return workers * checked(role.tp) * or_one(role.pp) * or_one(role.pcp);
}

}  // namespace

Sizer::Sizer(const SizingOptions& options)
    : runners_(options.runners), recipes_(options.recipes), strict_(options.strict) {}

JobSize Sizer::sum_roles(const JobSpec& spec) const {
  JobSize size;
  double nodes = 0;
  Strings parts;
  for (const Role& role : spec.roles) {
    if (const auto stated = stated_nodes(role)) {
      nodes += *stated;
      parts.push_back(fmt::format("{}={}", role.nodes.front().name, *stated));
    } else if (const double gpus = gpus_of(role); gpus > 0) {
      const uint32_t per_node =
          runners_.gpus_per_node(role.hardware.empty() ? spec.runner : role.hardware);
      nodes += std::ceil(gpus / per_node);
      parts.push_back(fmt::format("{:.0f} GPUs at {} a node", gpus, per_node));
      size.estimated = true;
    }
  }
  size.nodes = total(nodes);
  size.source = join(parts, " + ");
  return size;
}

JobSize Sizer::apply_rules(const JobSpec& spec) {
  if (spec.node_count.text) return {checked(spec.node_count), false, "node-count", {}};
  if (!spec.multi_node) return {1, false, "single node", {}};
  if (spec.num_nodes.text) {
    if (spec.disaggregated) fail("num-nodes conflicts with `disagg: true`; remove one");
    return {checked(spec.num_nodes), false, "num-nodes", {}};
  }
  const std::set<std::string> files(spec.config_files.begin(), spec.config_files.end());
  if (files.size() > 1)
    fail("conflicting CONFIG_FILE settings, {}; keep one", printable(join(files, " and ")));
  if (files.empty()) return sum_roles(spec);

  const std::string file = printable(*files.begin());
  const auto recipe = recipes_.size(*files.begin());
  if (recipe && recipe->nodes) return {total(static_cast<double>(*recipe->nodes)), false, file, {}};
  const std::string cause = recipe ? recipe->why_unknown : file + " is in no --recipes folder";
  if (spec.roles.empty()) fail("{}, and no PREFILL_ or DECODE_ variable gives an estimate", cause);
  JobSize size = sum_roles(spec);
  size.source += fmt::format(" ({})", cause);
  if (recipe) {
    size.estimated = true;
    size.warning = cause + "; using an estimate";
  }
  return size;
}

JobSize Sizer::size(const JobSpec& spec) {
  JobSize size = apply_rules(spec);
  if (strict_ && size.estimated) {
    fail("{} is only an estimate, from {}; state the count, or drop --strict",
         counted(size.nodes, "node"), size.source);
  }
  return size;
}

Table audit_table() { return {{"JOB", "NODES", "KIND", "FROM"}}; }

Strings audit_row(const std::string& job, const JobSize& size) {
  return {job, std::to_string(size.nodes), size.estimated ? "estimate" : "exact", size.source};
}

}  // namespace nodeslot
