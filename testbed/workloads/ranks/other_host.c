// Preloaded, makes a process believe that it is on another host, whose clock is 5 ms ahead.
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int gethostname(char *name, size_t size) { return snprintf(name, size, "other"), 0; }

int clock_gettime(clockid_t clock, struct timespec *time) {
  int status = syscall(SYS_clock_gettime, clock, time);
  if (clock == CLOCK_REALTIME && (time->tv_nsec += 5000000) >= 1000000000) time->tv_nsec -= 1000000000, time->tv_sec++;
  return status;
}
