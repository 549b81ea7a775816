// Preloaded, it makes every folder whose path has "nfs" among its parts look like one on NFS.
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

int fstatfs(int descriptor, struct statfs *status) {
  char link[64], path[4096] = "";
  int result = syscall(SYS_fstatfs, descriptor, status);
  sprintf(link, "/proc/self/fd/%d", descriptor);
  if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/nfs/")) status->f_type = 0x6969;
  return result;
}
