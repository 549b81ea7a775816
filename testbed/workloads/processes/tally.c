// Makes numbered ranges, and counts them in a shared file that outlives any death.
//
//   tally FILE RANGES NAME_BYTES
//
// Two threads and a forked child each make RANGES ranges named `WORKER NUMBER ...`, inside one that
// is named `outer`. FILE has the layout of `struct tally`, and is zero at first.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static struct tally {
  // The program says its pid, waits to be told to go, and says when it is about to return.
  atomic_long pid, go, is_done;
  // Each push and each pop adds one before it and one after it.
  atomic_long steps[3];
} *tally;

static int (*push)(const char *), (*pop)(void);
static long ranges, name_bytes;

static void *work(void *argument) {
  long worker = (long)argument;
  atomic_long *steps = &tally->steps[worker];
  char name[4096] = {0};
  memset(name, '.', name_bytes);
  push("outer");
  for (long number = 0; number < ranges; number++) {
    name[sprintf(name, "%ld %ld", worker, number)] = ' ';
    ++*steps;
    push(name);
    ++*steps;
    // So that the collector gets its turns on one core too.
    if (number % 32 == 0) usleep(1000);
    ++*steps;
    pop();
    ++*steps;
  }
  pop();
  return NULL;
}

int main(int count, char **arguments) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  push = dlsym(RTLD_DEFAULT, "roctxRangePushA"), pop = dlsym(RTLD_DEFAULT, "roctxRangePop");
  ranges = atol(arguments[2]), name_bytes = atol(arguments[3]);
  tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, open(arguments[1], O_RDWR), 0);
  tally->pid = getpid();
  for (alarm(120); !tally->go;) usleep(200);

  if (fork() == 0) alarm(120), work((void *)2), exit(0);
  pthread_t thread;
  pthread_create(&thread, NULL, work, (void *)1);
  work((void *)0), pthread_join(thread, NULL), wait(NULL);
  tally->is_done = 1;
}
