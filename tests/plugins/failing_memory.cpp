#include "failing_memory.h"

#include <cstdlib>
#include <new>
#include <utility>

namespace {

thread_local long successes = 0;
thread_local long failures = 0;
thread_local bool failed = false;

bool must_fail() {
  if (failures == 0 || successes-- > 0) return false;
  --failures;
  return failed = true;
}

}  // namespace

void fail_allocations(long after, long count) {
  successes = after;
  failures = count;
}

int allow_allocations() {
  failures = 0;
  return std::exchange(failed, false) ? 1 : 0;
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
// A sanitizer owns malloc.
void* operator new(size_t size) {
  if (must_fail()) throw std::bad_alloc();
  return std::malloc(size);
}
void operator delete(void* pointer) noexcept { std::free(pointer); }
void operator delete(void* pointer, size_t /*size*/) noexcept { std::free(pointer); }
#else
// Not operator new: the SPANK plugin has its own.
extern "C" void* __libc_malloc(size_t size);
extern "C" void* malloc(size_t size) noexcept {
  return must_fail() ? nullptr : __libc_malloc(size);
}
#endif
