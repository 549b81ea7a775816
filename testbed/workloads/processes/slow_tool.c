// A tool whose start-up lasts until the process has forked, and the program that forks then.
// It is built twice: as a library with -DTOOL, and as the program.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef TOOL
void wavetap_tool_start(void) { ((void (*)(void))dlsym(RTLD_DEFAULT, "hold_start_up"))(); }
#else
static pthread_barrier_t meeting;

void hold_start_up(void) { pthread_barrier_wait(&meeting), pthread_barrier_wait(&meeting); }

static void *opencl(void *unused) {
  unsigned count = 0;
  int (*platforms)(unsigned, void *, unsigned *) = dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clGetPlatformIDs");
  if (platforms(0, NULL, &count) || !count) abort();
  return NULL;
}

// As rocJPEG hands over its table.
static void *amd(void *unused) {
  void *table[] = {(void *)16, (void *)getpid}, *tables[] = {table};
  int (*offer)(const char *, long, long, void **, long) = dlsym(RTLD_DEFAULT, "rocprofiler_set_api_table");
  return offer("rocjpeg", 10000, 0, tables, 1), NULL;
}

int main(int count, char **words) {
  void *(*bring_up)(void *) = words[1][0] == 'o' ? opencl : amd;
  pthread_t thread;
  int status;
  pthread_barrier_init(&meeting, NULL, 2);
  pthread_create(&thread, NULL, bring_up, NULL);
  pthread_barrier_wait(&meeting);
  if (fork() == 0) alarm(30), bring_up(NULL), _exit(0);
  pthread_barrier_wait(&meeting);
  pthread_join(thread, NULL), wait(&status);
  return status != 0;
}
#endif
