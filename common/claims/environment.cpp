#include "common/claims/environment.hpp"

#include <charconv>

namespace nodeslot {
namespace {

constexpr std::string_view kWireVersion = "v=1";

constexpr std::array<std::string_view, kClaimCount> kNames = {
    "repository",   "event",  "ref",    "workflow",       "actor",      "run_id",
    "run_attempt",  "job",    "runner", "tracking_id",    "node_count", "prefill_nodes",
    "decode_nodes", "score",  "labels", "node_count_env", "score_env",  "labels_env",
    "client",       "in_job", "launch"};

constexpr std::array<const char*, kIdentityCount> kIdentityVariables = {
    "GITHUB_REPOSITORY", "GITHUB_EVENT_NAME", "GITHUB_REF",         "GITHUB_WORKFLOW",
    "GITHUB_ACTOR",      "GITHUB_RUN_ID",     "GITHUB_RUN_ATTEMPT", "GITHUB_JOB",
    "RUNNER_NAME",       "RUNNER_TRACKING_ID"};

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

const char* identity_variable(Claim claim) {
  return kIdentityVariables.at(static_cast<size_t>(claim));
}

RawClaims read_claims(const Environment& environment, std::string_view client,
                      const VariableNames& names) {
  RawClaims claims;
  const auto value_of = [&](const char* variable) { return trim(view(environment(variable))); };
  const auto read = [&](Claim claim, const char* variable) {
    claims[claim] = value_of(variable).substr(0, claim_limit(claim) + 1);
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

  for (size_t i = 0; i < kIdentityCount; ++i) read(static_cast<Claim>(i), kIdentityVariables.at(i));
  read_first(Claim::score, Claim::score_variable, names.score, {"NODESLOT_SCORE"});
  read_first(Claim::labels, Claim::labels_variable, names.labels, {"NODESLOT_LABELS"});
  read_first(Claim::node_count, Claim::node_count_variable, names.node_count,
             {"NODESLOT_NODE_COUNT"});
  read(Claim::launch, kLaunchVariable);
  // Names this common mean a node count only inside a workflow.
  if (value_of("GITHUB_ACTIONS") == "true") {
    read_first(Claim::node_count, Claim::node_count_variable, names.node_count, {"NODE_COUNT"});
    if (claims[Claim::node_count].empty()) {
      read(Claim::prefill_nodes, "PREFILL_NODES");
      read(Claim::decode_nodes, "DECODE_NODES");
    }
  }
  if (claims == RawClaims{}) return claims;
  claims[Claim::client] = client;
  read(Claim::in_job, "SLURM_JOB_ID");
  return claims;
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
