#include "cli/slurm/enforced_limits.hpp"

#include <slurm/slurmdb.h>

#include <cerrno>
#include <memory>

#include "cli/slurm/libslurm.hpp"
#include "cli/slurm/process.hpp"

namespace nodeslot {
namespace {

// From a list by TRES id, such as "1=64,4=8". The id of nodes is fixed.
std::optional<uint32_t> nodes_in(const char* tres) {
  for (std::string_view rest = view(tres); !rest.empty();) {
    std::string_view count = take_until(rest, ',');
    if (take_until(count, '=') != "4") continue;
    if (const auto nodes = parse_whole(count); nodes && *nodes < NO_VAL)
      return static_cast<uint32_t>(*nodes);
  }
  return std::nullopt;
}

template <class Item, class List>
std::vector<const Item*> list_items(List list) {
  std::vector<const Item*> items;
  if (list == nullptr) return items;
  auto* cursor = slurm_list_iterator_create(list);
  while (const void* item = slurm_list_next(cursor))
    items.push_back(static_cast<const Item*>(item));
  slurm_list_iterator_destroy(cursor);
  return items;
}

}  // namespace

void load_enforced_limits(Strings accounts, Accounting& into) {
  into.qos.clear();
  into.associations.clear();
  if (accounts.empty()) return;
  start_libslurm();
  assoc_mgr_info_request_msg_t request{};
  request.flags = ASSOC_MGR_INFO_FLAG_ASSOC | ASSOC_MGR_INFO_FLAG_QOS;
  request.acct_list = slurm_list_create(nullptr);
  for (std::string& account : accounts) slurm_list_append(request.acct_list, account.data());
  assoc_mgr_info_msg_t* answer = nullptr;
  const int error = slurm_load_assoc_mgr_info(&request, &answer) == SLURM_SUCCESS ? 0 : errno;
  slurm_list_destroy(request.acct_list);
  if (answer == nullptr) fail_to_read("slurmctld", slurm_strerror(error));
  const std::unique_ptr<assoc_mgr_info_msg_t, void (*)(assoc_mgr_info_msg_t*)> owner(
      answer, slurm_free_assoc_mgr_info_msg);

  for (const auto* qos : list_items<slurmdb_qos_rec_t>(answer->qos_list)) {
    Qos& settings = into.qos[std::string(view(qos->name))];
    if (qos->priority < NO_VAL) settings.options["Priority"] = std::to_string(qos->priority);
    if (const auto cap = nodes_in(qos->max_tres_pa))
      settings.tres["MaxTRESPerAccount"]["node"] = *cap;
  }
  for (const auto* one : list_items<slurmdb_assoc_rec_t>(answer->assoc_list)) {
    if (!view(one->user).empty()) continue;
    Association& account = into.associations.emplace_back();
    account.account = view(one->acct);
    account.node_cap = nodes_in(one->grp_tres);
  }
}

}  // namespace nodeslot
