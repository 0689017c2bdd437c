#include "common/claims/claims.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace nodeslot {
namespace {

std::string problem(std::string_view variable, std::string_view value, std::string_view what) {
  return fmt::format("{}={} {}", printable(variable), quote(value), what);
}

std::string too_long(std::string_view variable, std::string_view value, Claim claim) {
  return problem(variable, value, fmt::format("is longer than {} bytes", claim_limit(claim)));
}

std::optional<uint32_t> parse_count(std::string_view text, uint32_t least) {
  const auto count = parse_whole(text);
  if (!count || *count < least || *count > kMaxNodeCount) return std::nullopt;
  return static_cast<uint32_t>(*count);
}

void parse_node_count(const RawClaims& raw, Claims& claims) {
  if (const std::string& text = raw[Claim::node_count]; !text.empty()) {
    claims.node_count = parse_count(text, 1);
    claims.count_is_explicit = claims.node_count.has_value();
    if (!claims.node_count) {
      claims.count_problem = problem(raw[Claim::node_count_variable], text,
                                     "is not a node count (a whole number, such as 2)");
    }
    return;
  }
  uint32_t sum = 0;
  bool whole = true;
  for (const auto& [claim, variable] : {std::pair{Claim::prefill_nodes, "PREFILL_NODES"},
                                        std::pair{Claim::decode_nodes, "DECODE_NODES"}}) {
    if (raw[claim].empty()) continue;
    if (const auto count = parse_count(raw[claim], 0)) {
      sum += *count;
    } else {
      claims.problems.push_back(problem(variable, raw[claim], "is not a whole number of nodes"));
      whole = false;
    }
  }
  if (whole && sum > 0) claims.node_count = sum;
}

// Takes a flat array of strings from the JSON parser, and stops it at anything else. No tree is
// built, since a workflow writes this text and slurmctld reads it.
struct LabelReader {
  Strings labels;
  bool opened = false;

  bool start_array(size_t /*size*/) { return !std::exchange(opened, true); }
  static bool end_array() { return true; }
  bool string(const std::string& label) {
    labels.emplace_back(trim(label));
    return true;
  }
  static constexpr auto refuse = [](const auto&... /*unused*/) { return false; };
  static constexpr auto null = refuse, boolean = refuse, number_integer = refuse,
                        number_unsigned = refuse, number_float = refuse, binary = refuse,
                        start_object = refuse, key = refuse, end_object = refuse,
                        parse_error = refuse;
};

std::optional<Strings> parse_label_list(const std::string& text) {
  if (!text.starts_with('[')) return split(text);
  LabelReader reader;
  if (!nlohmann::json::sax_parse(text, &reader)) return std::nullopt;
  return std::move(reader.labels);
}

void parse_labels(const RawClaims& raw, Claims& claims) {
  const std::string& text = raw[Claim::labels];
  const std::string& variable = raw[Claim::labels_variable];
  // toJSON() of a missing list, as on an event that has no pull request.
  if (text == "null") return;
  if (text.size() > claim_limit(Claim::labels)) {
    claims.problems.push_back(too_long(variable, text, Claim::labels));
  } else if (auto labels = parse_label_list(text)) {
    claims.labels = std::move(*labels);
  } else {
    claims.problems.push_back(problem(variable, text, "is not a JSON array of strings"));
  }
}

Client parse_client(std::string_view name) {
  if (name == "sbatch") return Client::sbatch;
  if (name == "salloc") return Client::salloc;
  return name == "srun" ? Client::srun : Client::unknown;
}

}  // namespace

Claims parse_claims(RawClaims raw) {
  Claims claims;
  for (size_t i = 0; i < kIdentityCount; ++i) {
    const auto claim = static_cast<Claim>(i);
    if (raw[claim].size() > claim_limit(claim)) {
      claims.problems.push_back(too_long(identity_variable(claim), raw[claim], claim));
    } else {
      claims.identity[claim] = std::move(raw[claim]);
    }
  }
  parse_node_count(raw, claims);
  parse_labels(raw, claims);
  if (const std::string& text = raw[Claim::score]; !text.empty()) {
    if (const auto score = parse_real(text)) {
      claims.score = *score;
    } else {
      claims.problems.push_back(
          problem(raw[Claim::score_variable], text, "is not a number (such as 4.75)"));
    }
  }
  claims.launch = std::move(raw[Claim::launch]);
  claims.client = parse_client(raw[Claim::client]);
  claims.in_job = !raw[Claim::in_job].empty();
  if (const auto id = parse_whole(raw[Claim::in_job]); id && *id <= UINT32_MAX) {
    claims.parent_job = static_cast<uint32_t>(*id);
  }
  return claims;
}

}  // namespace nodeslot
