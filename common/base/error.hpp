#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace nodeslot {

// A failure whose message is written for the user.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace nodeslot
