#include "workflow/runners_file.hpp"

#include <set>

#include "common/base/error.hpp"
#include "common/io/fields.hpp"

namespace nodeslot {
namespace {

std::string_view family_of(std::string_view label) {
  if (label.starts_with("cluster:")) take_until(label, ':');
  return take_until(label, '-');
}

template <class Map>
std::string hint(const std::string& label, const Map& known) {
  Strings names;
  for (const auto& [name, value] : known) names.push_back(name);
  return did_you_mean(label, names);
}

Strings read_runners(const Field& label) {
  Strings names;
  if (label.node().is_null() || (label.node().is_list() && label.node().items.empty()))
    return names;
  for (const Field& item : label.items()) {
    const auto name = item.text();
    if (name && contains(names, *name)) item.problem(quote(*name) + " is listed twice; keep one");
    if (name) names.push_back(*name);
  }
  return names;
}

}  // namespace

RunnersFile::RunnersFile(const std::string& path) : name_(printable(path)) {
  if (path.empty()) return;
  read_fields(yaml::load(path), name_, [&](const Field& root) {
    if (!root.node().is_map()) root.expected("a map with the keys labels and hardware");
    const auto hardware = root.optional("hardware");
    // An older file is nothing but its labels.
    if (const auto labels = root.optional("labels"); labels || !hardware) {
      for (const Field& label : labels.value_or(root).map_entries())
        runners_[label.key()] = read_runners(label);
    }
    if (!hardware) return;
    for (const Field& kind : hardware->map_entries()) {
      const auto field = kind.required("gpus-per-node", "8");
      const auto gpus = field ? field->whole(1, 100'000) : std::nullopt;
      gpus_[kind.key()] = static_cast<uint32_t>(gpus.value_or(1));
    }
  });
}

NodeHardware RunnersFile::hardware(const std::string& label) const {
  const auto unknown = [](const std::string& why) { return NodeHardware{std::nullopt, why}; };
  if (name_.empty())
    return unknown(
        "the GPUs per node are not known; pass --gpus-per-node N, or --runners runners.yaml");
  if (label.empty())
    return unknown(
        "the hardware is not known; set RUNNER_TYPE or the row's runner, or pass --gpus-per-node "
        "N");
  if (const auto exact = gpus_.find(label); exact != gpus_.end()) return {exact->second, {}};
  std::set<uint32_t> counts;
  Strings members;
  for (const auto& [name, gpus] : gpus_) {
    if (family_of(name) != family_of(label)) continue;
    counts.insert(gpus);
    members.push_back(fmt::format("{} has {}", name, gpus));
  }
  if (counts.empty()) {
    return unknown(fmt::format("unknown hardware {}; add it under `hardware:` in {}{}",
                               quote(label), name_, hint(label, gpus_)));
  }
  if (counts.size() > 1) {
    return unknown(fmt::format(
        "hardware {} is ambiguous ({} GPUs per node); give it its own entry under `hardware:` in "
        "{}",
        quote(label), printable(join(members, ", ")), name_));
  }
  return {*counts.begin(), {}};
}

const Strings& RunnersFile::runners(const std::string& label) const {
  const auto found = runners_.find(label);
  if (found == runners_.end() || found->second.empty()) {
    fail("{} lists no runners for label {}{}", name_, quote(label),
         found == runners_.end() ? hint(label, runners_) : "");
  }
  return found->second;
}

}  // namespace nodeslot
