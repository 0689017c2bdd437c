#pragma once

#include <future>

#include "cli/watch/watch_log.hpp"
#include "scheduler/limits.hpp"

namespace nodeslot {

// Sets each pool's caps in slurmdbd as its windows open and close. sacctmgr runs in the background,
// since it can take long when slurmdbd is down.
class WindowKeeper {
 public:
  explicit WindowKeeper(std::string cluster) : cluster_(std::move(cluster)) {}

  // Returns whether all went well.
  bool keep(const Pool& pool, const std::vector<Limit>& limits, int64_t now, WatchLog& log);

 private:
  struct Attempt {
    std::future<void> result;
    Caps caps;
    int64_t retry_time = 0;
  };

  std::string cluster_;
  std::map<std::string, Attempt> attempts_;  // by pool
};

}  // namespace nodeslot
