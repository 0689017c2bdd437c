#include "common/gate.hpp"

#include "common/text.hpp"

namespace nodeslot {
namespace {

bool is_gate(std::string_view item) {
  const std::string_view name = item.substr(0, item.find_first_of(":="));
  const size_t at = name.find('@');
  return at != std::string_view::npos && name.substr(at + 1) == kGateServer;
}

// Slurm takes either separator.
Strings items_of(std::string_view licences) {
  std::string text(licences);
  std::replace(text.begin(), text.end(), ';', ',');
  return split(text);
}

}  // namespace

std::string gate_licence(std::string_view qos) {
  return std::string(qos).append("@").append(kGateServer);
}

bool has_gate(std::string_view licences) {
  const Strings items = items_of(licences);
  return std::any_of(items.begin(), items.end(), is_gate);
}

std::string without_gate(std::string_view licences) {
  Strings items = items_of(licences);
  std::erase_if(items, is_gate);
  return join(items);
}

std::optional<std::string> with_gate(std::string_view licences, std::string_view qos) {
  if (contains(licences, '|')) return std::nullopt;
  const std::string own = without_gate(licences);
  return own.empty() ? gate_licence(qos) : own + "," + gate_licence(qos);
}

}  // namespace nodeslot
