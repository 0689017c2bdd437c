#include "scheduler/accounting.hpp"

namespace nodeslot {

const Association* Accounting::association(std::string_view account, std::string_view user) const {
  const auto found = std::find_if(associations.begin(), associations.end(), [&](const auto& one) {
    return one.account == account && equal_ignoring_case(one.user, user) && one.partition.empty();
  });
  return found == associations.end() ? nullptr : &*found;
}

}  // namespace nodeslot
