// Does what its arguments say, in order, with ROCTx ranges as its only work.
// `ranges:NAME:COUNT` is one step.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROCTX(function, ...) ((int (*)())dlsym(RTLD_DEFAULT, "roctx" #function))(__VA_ARGS__)

static int (*push)(const char *), (*pop)(void);
static atomic_int is_over, made;

static void ranges(const char *name, int count) {
  while (count--) push(name), pop();
}

// Each has a name of its own, which takes as much room in a trace as in the journal.
static void noisy_ranges(const char *prefix, int count) {
  for (char name[1024]; count--; ranges(name, 1)) {
    for (int at = sprintf(name, "%s ", prefix); at < 1000; name[++at] = 0) name[at] = '0' + random() % 64;
  }
}

static void *once(void *name) { return ranges(name, 1), NULL; }

static void *until_over(void *name) {
  for (; !is_over; made++) ranges(name, 1), usleep(100);
  return NULL;
}

// Forks while other threads record, and prints how many ranges those made.
static void fork_among_threads(const char *name, int count) {
  pthread_t threads[4];
  for (int index = 0; index < 4; index++) pthread_create(&threads[index], NULL, until_over, "beside");
  for (int status = 0; count--;) {
    // The alarm ends a child that inherited a lock which nobody will release.
    if (fork() == 0) alarm(20), ranges(name, 2), _exit(0);
    if (wait(&status), status != 0) abort();
  }
  is_over = 1;
  for (int index = 0; index < 4; index++) pthread_join(threads[index], NULL);
  printf("%d\n", made), fflush(stdout);
}

// Prints a line before each SIGUSR1 that it waits for.
static void await_signals(const char *name, int count) {
  sigset_t awaited;
  sigemptyset(&awaited), sigaddset(&awaited, SIGUSR1), sigprocmask(SIG_BLOCK, &awaited, NULL);
  for (int signal; count--;) puts(name), fflush(stdout), sigwait(&awaited, &signal);
}

static void step(char *program, const char *verb, char *name, int count) {
#define IS(word) (strcmp(verb, word) == 0)
  pthread_t thread;
  if (IS("ranges")) ranges(name, count);
  else if (IS("noise")) noisy_ranges(name, count);
  else if (IS("sleep")) usleep(1000 * count);
  else if (IS("raise")) raise(count);
  else if (IS("_exit")) _exit(count);
  else if (IS("push")) push(name);
  else if (IS("pop")) pop();
  else if (IS("resume")) ROCTX(ProfilerResume, 0ul);
  else if (IS("pause")) ROCTX(ProfilerPause, 0ul);
  else if (IS("threads")) while (count--) pthread_create(&thread, NULL, once, name), pthread_join(thread, NULL);
  else if (IS("forks")) fork_among_threads(name, count);
  // The child takes the remaining steps, and the parent waits for it or leaves.
  else if (IS("child")) fork() ? (wait(NULL), exit(0)) : (void)0;
  else if (IS("daemon")) fork() ? exit(0) : (void)setsid();
  else if (IS("exec")) execl(program, program, "ranges:after exec:1", NULL);
  else if (IS("uproot")) closefrom(3), (void)!chdir("/");
  else if (IS("meet")) puts(name), fflush(stdout), getchar();
  else if (IS("signals")) await_signals(name, count);
  else if (IS("pid")) printf("%d\n", getpid()), fflush(stdout);
  else if (IS("exit")) exit(count);
  else if (IS("leave")) pthread_exit(NULL);
  else abort();
}

int main(int count, char **steps) {
  push = dlsym(RTLD_DEFAULT, "roctxRangePushA");
  pop = dlsym(RTLD_DEFAULT, "roctxRangePop");
  for (int index = 1; index < count; index++) {
    char *rest = strdup(steps[index]);
    char *verb = strsep(&rest, ":"), *name = strsep(&rest, ":");
    step(steps[0], verb, name, rest ? atoi(rest) : 0);
  }
}
