#define _GNU_SOURCE
#include "common/host/whole_library.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char* library_file_problem(const char* path) {
  const int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return strerror(errno);
  struct stat info;
  ElfW(Ehdr) header;
  const int is_elf = fstat(file, &info) == 0 && S_ISREG(info.st_mode) &&
                     read(file, &header, sizeof header) == (ssize_t)sizeof header &&
                     memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
  close(file);
  if (!is_elf) return "it is not a library";
  // Linkers put the table of sections last.
  const uint64_t end = header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize;
  return end > (uint64_t)info.st_size ? "the file is cut short" : NULL;
}
