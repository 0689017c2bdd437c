#include <cmath>
#include <csignal>
#include <ctime>

#include "cli/commands/commands.hpp"
#include "cli/watch/watcher.hpp"

namespace nodeslot {

int run_watch(const WatchOptions& options) {
  Watcher watcher(options.interval, options.metrics_file);
  if (options.once) return watcher.tick() ? 0 : 1;

  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGINT);
  sigaddset(&stop, SIGTERM);
  sigprocmask(SIG_BLOCK, &stop, nullptr);
  const auto whole = static_cast<time_t>(options.interval);
  const timespec pause{whole, std::lround((options.interval - static_cast<double>(whole)) * 999e6)};
  do {
    watcher.tick();
  } while (sigtimedwait(&stop, nullptr, &pause) < 0);
  watcher.stop();
  return 0;
}

}  // namespace nodeslot
