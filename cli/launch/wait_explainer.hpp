#pragma once

#include <future>

#include "cli/status/live_pools.hpp"

namespace nodeslot {

// Works out why jobs wait on a thread of its own, since that asks slurmdbd, and a slow answer must
// not hold up a cancel.
class WaitExplainer {
 public:
  // Does nothing while it is still at work.
  void ask_about(std::set<uint32_t> jobs);

  // A line for each of these jobs whose wait has changed. Empty while it is still at work.
  Strings take_news(const std::set<uint32_t>& still_waiting);

 private:
  std::map<uint32_t, std::string> explain(const std::set<uint32_t>& jobs);

  LivePools live_;
  std::map<uint32_t, std::string> said_;
  std::future<std::map<uint32_t, std::string>> news_;
};

}  // namespace nodeslot
