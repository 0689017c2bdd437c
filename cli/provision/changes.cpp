#include "cli/provision/changes.hpp"

namespace nodeslot {
namespace {

bool changes_a_cap(const ModifyQos& change) {
  const auto options = qos_options();
  return setting(change.from.options, "LimitFactor") != setting(change.to.options, "LimitFactor") ||
         std::any_of(options.begin(), options.end(), [&](const QosOption& option) {
           return change.from.node_limit(option.name) != change.to.node_limit(option.name);
         });
}

}  // namespace

Change edit_of(const Association& association, AssociationEdit edit) {
  return ModifyAssociation{association.account, association.user, association.partition,
                           std::move(edit)};
}

bool is_vital(const Change& change) {
  if (const auto* qos = std::get_if<ModifyQos>(&change)) return changes_a_cap(*qos);
  if (const auto* association = std::get_if<ModifyAssociation>(&change)) {
    return association->edit.cap || association->edit.qos;
  }
  return std::holds_alternative<AddGate>(change) || std::holds_alternative<AddQos>(change) ||
         std::holds_alternative<AddAccount>(change) || std::holds_alternative<AddUser>(change);
}

}  // namespace nodeslot
