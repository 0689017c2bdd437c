#include "cli/watch/window_keeper.hpp"

#include "cli/provision/pool_caps.hpp"
#include "cli/slurm/pool_account.hpp"
#include "common/policy/windows.hpp"

namespace nodeslot {

bool WindowKeeper::keep(const Pool& pool, const std::vector<Limit>& limits, int64_t now,
                        WatchLog& log) {
  if (pool.windows.empty()) return true;
  const Caps live = enforced_caps(pool, limits);
  Caps wanted = caps_at(pool, wall_time(now));
  // Without a GPU cap of the policy's, one on the account is the site's own.
  if (!ever_caps(pool, &Caps::gpus)) wanted.gpus = live.gpus;

  Attempt& attempt = attempts_[pool.name];
  if (!attempt.result.valid() && wanted != live &&
      (wanted != attempt.caps || now >= attempt.retry_time)) {
    const auto change = [account = PoolAccount{pool.account, cluster_}, live, wanted] {
      account.change_caps(live, wanted);
    };
    attempt = {std::async(std::launch::async, change), wanted, now + 30};
    attempt.result.wait_for(std::chrono::seconds(1));
  }
  if (!attempt.result.valid() ||
      attempt.result.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    return true;
  return log.attempt("window " + pool.name, [&] {
    attempt.result.get();
    const auto text = [](std::optional<uint32_t> cap, const char* unit) {
      return cap ? counted(*cap, unit) : fmt::format("any number of {}s", unit);
    };
    fmt::print(stderr, "pool {}: by its windows it may now use {} and {}\n", pool.name,
               text(attempt.caps.nodes, "node"), text(attempt.caps.gpus, "GPU"));
  });
}

}  // namespace nodeslot
