// When preloaded, makes the folder in SMALL_DISK a disk of its own. The file in SMALL_DISK_SIZE is as
// long as the disk is large, so a test can change that at any time.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define NEXT(function) ((typeof(&function))dlsym(RTLD_NEXT, #function))

static _Thread_local long used;

static int add(const char *path, const struct stat *status, int type) {
  if (type == FTW_F) used += status->st_blocks * 512;
  return 0;
}

// The free bytes, or -1 for a file elsewhere.
static long room(int file) {
  char link[32], path[4096] = {0}, *disk = getenv("SMALL_DISK");
  sprintf(link, "/proc/self/fd/%d", file);
  if (readlink(link, path, sizeof path - 1) < 0 || strncmp(path, disk, strlen(disk))) return -1;
  struct stat size;
  stat(getenv("SMALL_DISK_SIZE"), &size);
  // A file may be renamed under the walk.
  for (int tries = 0; tries < 9 && (used = 0, ftw(disk, add, 4));) tries++;
  return size.st_size > used ? size.st_size - used : 0;
}

static int lacks(int file, long bytes) {
  long left = room(file);
  return left >= 0 && left < bytes;
}

int fstatvfs(int file, struct statvfs *status) {
  long result = NEXT(fstatvfs)(file, status), left = room(file);
  if (left >= 0) status->f_frsize = 1, status->f_blocks = 1, status->f_bavail = left;
  return result;
}

int posix_fallocate(int file, off_t offset, off_t bytes) {
  return lacks(file, bytes) ? ENOSPC : NEXT(posix_fallocate)(file, offset, bytes);
}

ssize_t write(int file, const void *buffer, size_t bytes) {
  return lacks(file, bytes) ? (errno = ENOSPC, -1) : NEXT(write)(file, buffer, bytes);
}
