#include "common/claims/environment.hpp"

#include <charconv>

#include "common/claims/ci_systems.hpp"

namespace nodeslot {
namespace {

constexpr std::string_view kWireVersion = "v=1";

constexpr std::array<std::string_view, kClaimCount> kNames = {
    "repository", "event",          "ref",        "workflow",      "actor",
    "run_id",     "run_attempt",    "job",        "runner",        "tracking_id",
    "ci",         "run_url",        "node_count", "prefill_nodes", "decode_nodes",
    "score",      "labels",         "timeout",    "job_timeout",   "job_started_at",
    "max_wait",   "node_count_env", "score_env",  "labels_env",    "client",
    "in_job",     "count_owner",    "launch"};

// A count that differs from that of the job around it was set since. If that job's claims are not
// to be seen, its size stands in for its count.
std::string_view owner_of_count(const RawClaims& claims, const Environment& environment) {
  const std::string& count = claims[Claim::node_count];
  if (const auto parent = decode_claims(value_in(environment, kParentClaimsVariable))) {
    if (count != (*parent)[Claim::node_count]) return kOwnCount;
    const std::string& ci_job = (*parent)[Claim::tracking_id];
    return claims[Claim::tracking_id] == ci_job ? "" : kUnsureCount;
  }
  const std::string_view size = value_in(environment, "SLURM_JOB_NUM_NODES");
  return size.empty() || size == count ? kUnsureCount : kOwnCount;
}

bool is_plain(unsigned char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '/' ||
         c == '.' || c == '_' || c == '-';
}

}  // namespace

std::string percent_decode(std::string_view text, size_t limit) {
  if (text.find('%') == std::string_view::npos) return std::string(text.substr(0, limit));
  std::string out;
  while (!text.empty() && out.size() < limit) {
    unsigned char byte = 0;
    const bool escape = text.size() >= 3 && text[0] == '%' &&
                        std::from_chars(&text[1], &text[1] + 2, byte, 16).ptr == &text[1] + 2;
    out += escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escape ? 3 : 1);
  }
  return out;
}

std::string_view claim_name(Claim claim) { return kNames.at(static_cast<size_t>(claim)); }

RawClaims read_claims(const Environment& process, std::string_view client,
                      const VariableNames& names) {
  const Environment environment = job_environment(process);
  RawClaims claims = read_identity(environment);
  const auto read = [&](Claim claim, const char* variable) {
    claims[claim] = value_in(environment, variable).substr(0, claim_limit(claim) + 1);
    return !claims[claim].empty();
  };
  const auto read_first = [&](Claim claim, Claim source, const Strings& renamed,
                              std::initializer_list<const char*> defaults) {
    const auto consider = [&](const char* variable) {
      if (claims[claim].empty() && read(claim, variable)) claims[source] = variable;
    };
    for (const std::string& variable : renamed) consider(variable.c_str());
    if (renamed.empty()) std::for_each(defaults.begin(), defaults.end(), consider);
  };

  read_first(Claim::score, Claim::score_variable, names.score, {"NODESLOT_SCORE"});
  read_first(Claim::labels, Claim::labels_variable, names.labels, {"NODESLOT_LABELS"});
  if (claims[Claim::ci] == kGitLab)
    read_first(Claim::labels, Claim::labels_variable, {}, {kMergeRequestLabels});
  read_first(Claim::node_count, Claim::node_count_variable, names.node_count,
             {"NODESLOT_NODE_COUNT"});
  read(Claim::launch, kLaunchVariable);
  read(Claim::max_wait, kMaxWaitVariable);
  if (!read(Claim::timeout, "NODESLOT_TIMEOUT") && read(Claim::job_timeout, "CI_JOB_TIMEOUT"))
    read(Claim::job_started_at, "CI_JOB_STARTED_AT");
  // Names this common mean a node count only inside a GitHub workflow.
  if (claims[Claim::ci] == kGitHub) {
    read_first(Claim::node_count, Claim::node_count_variable, names.node_count, {"NODE_COUNT"});
    if (claims[Claim::node_count].empty()) {
      read(Claim::prefill_nodes, "PREFILL_NODES");
      read(Claim::decode_nodes, "DECODE_NODES");
    }
  }
  if (claims == RawClaims{}) return claims;
  claims[Claim::client] = client;
  if (read(Claim::in_job, "SLURM_JOB_ID") && !claims[Claim::node_count].empty())
    claims[Claim::count_owner] = owner_of_count(claims, environment);
  return claims;
}

std::vector<std::pair<std::string, std::string>> forwarded_variables(
    const Environment& environment) {
  std::vector<std::pair<std::string, std::string>> variables;
  const auto note = [&](const char* variable) -> const char* {
    const std::string_view name = variable;
    const std::string_view value = value_in(environment, variable);
    // A Slurm job around this host means nothing on the other.
    if (value.empty() || name.find("SLURM_") != std::string_view::npos) return nullptr;
    std::pair<std::string, std::string> found(name,
                                              value.substr(0, claim_limit(Claim::labels) + 1));
    if (name.ends_with("GIT_URL")) found.second = repository_in(value);
    if (!contains(variables, found)) variables.push_back(std::move(found));
    return environment(variable);
  };
  read_claims(note, "");
  return variables;
}

std::string encode_claims(const RawClaims& claims) {
  std::string out(kWireVersion);
  for (size_t i = 0; i < kClaimCount; ++i) {
    if (claims.values.at(i).empty()) continue;
    out.append(",").append(kNames.at(i)).append("=");
    for (const unsigned char c : claims.values.at(i)) {
      if (is_plain(c)) {
        out += static_cast<char>(c);
      } else {
        out += {'%', "0123456789ABCDEF"[c >> 4U], "0123456789ABCDEF"[c & 15U]};
      }
    }
  }
  return out;
}

std::optional<RawClaims> decode_claims(std::string_view text) {
  if (take_until(text, ',') != kWireVersion) return std::nullopt;
  std::optional<RawClaims> claims(std::in_place);
  while (!text.empty()) {
    std::string_view value = take_until(text, ',');
    const auto* name = std::find(kNames.begin(), kNames.end(), take_until(value, '='));
    if (name == kNames.end()) continue;
    const auto claim = static_cast<Claim>(name - kNames.begin());
    (*claims)[claim] = percent_decode(value, claim_limit(claim) + 1);
  }
  return claims;
}

}  // namespace nodeslot
