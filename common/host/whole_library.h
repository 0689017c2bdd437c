#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// Why the file must not be given to dlopen, or NULL. dlopen crashes on a library that was cut
// short.
const char* library_file_problem(const char* path);

#ifdef __cplusplus
}
#endif
