// Lets a test make the plugin's allocations fail.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// On this thread, `after` more allocations succeed, and then `count` fail.
void fail_allocations(long after, long count);
// Ends that. Returns whether any failed.
int allow_allocations(void);

#ifdef __cplusplus
}
#endif
