#include "common/policy/gate.hpp"

namespace nodeslot {
namespace {

bool is_gate(std::string_view item) {
  const std::string_view name = item.substr(0, item.find_first_of(":="));
  const size_t at = name.find('@');
  return at != std::string_view::npos && name.substr(at + 1) == kGateServer;
}

}  // namespace

Strings licence_items(std::string_view licences) {
  std::string text(licences);
  std::replace(text.begin(), text.end(), ';', ',');
  return split(text);
}

std::string gate_licence(std::string_view qos) {
  return std::string(qos).append("@").append(kGateServer);
}

bool has_gate(std::string_view licences) {
  const Strings items = licence_items(licences);
  return std::any_of(items.begin(), items.end(), is_gate);
}

std::string without_gate(std::string_view licences) {
  Strings items = licence_items(licences);
  std::erase_if(items, is_gate);
  return join(items);
}

std::optional<std::string> with_gate(std::string_view licences, std::string_view qos) {
  if (contains(licences, '|')) return std::nullopt;
  const std::string own = without_gate(licences);
  return own.empty() ? gate_licence(qos) : own + "," + gate_licence(qos);
}

}  // namespace nodeslot
