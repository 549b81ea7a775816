// tree SCENE [ARGUMENT…]: the ways in which programs make processes and threads.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), abort()))

static int (*push)(const char *), (*pop)(void);
static atomic_int is_over, made;

static void ranges(const char *name, int count) {
  while (count--) push(name), pop();
}

static void reap(void) {
  int status;
  CHECK(wait(&status) > 0 && status == 0);
}

static void *until_over(void *name) {
  for (; !is_over; made += 20) ranges(name, 20), usleep(2000);
  return NULL;
}

// Prints how many ranges the threads made.
static void forks(int count) {
  pthread_t threads[8];
  for (int index = 0; index < 8; index++) pthread_create(&threads[index], NULL, until_over, "beside");
  for (int index = 0; index < count; index++) {
    // The alarm ends a child that inherited a lock which nobody will release.
    if (fork() == 0) alarm(60), ranges("child", 3), index % 2 ? exit(0) : _exit(0);
    if (index % 4 == 3) reap(), reap(), reap(), reap();
  }
  is_over = 1;
  for (int index = 0; index < 8; index++) pthread_join(threads[index], NULL);
  printf("%d\n", made);
}

static void *once(void *name) { return ranges(name, 1), NULL; }

static void threads(int count) {
  for (pthread_t batch[8]; count > 0; count -= 8) {
    for (int index = 0; index < 8; index++) CHECK(!pthread_create(&batch[index], NULL, once, "once"));
    for (int index = 0; index < 8; index++) pthread_join(batch[index], NULL);
  }
}

static void spawns(char *self) {
  char *words[] = {self, "range", "posix_spawn", NULL}, line[4096];
  push("parent");
  if (vfork() == 0) execl(self, self, "range", "vfork", NULL), _exit(1);
  reap();
  if (vfork() == 0) execl("/no/such/program", "none", NULL), _exit(0);
  reap();
  CHECK(!posix_spawn(NULL, self, NULL, NULL, words, environ));
  reap();
  snprintf(line, sizeof line, "'%s' range system", self);
  CHECK(!system(line));
  snprintf(line, sizeof line, "'%s' range popen", self);
  CHECK(!pclose(popen(line, "r")));
  if (fork() == 0) closefrom(0), (void)!chdir("/"), ranges("uprooted", 1), execl(self, self, "range", "uprooted", NULL), abort();
  reap();
  pop();
}

// Every child gets the same pid. It needs a pid namespace of its own.
static void one_pid(int count) {
  while (count--) {
    int last = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
    CHECK(write(last, "499", 3) == 3 && !close(last));
    if (fork() == 0) ranges("again", 2), exit(0);
    reap();
  }
}

static int entries(const char *path) {
  int count = -2;
  DIR *folder = opendir(path);
  while (readdir(folder)) count++;
  return closedir(folder), count;
}

// Writes what a program can tell of its surroundings.
static void surroundings(const char *path) {
  int streams[3], descriptors = entries("/proc/self/fd");
  for (int index = 0; index < 3; index++) streams[index] = fcntl(index, F_GETFL);
  FILE *out = fopen(path, "w"), *status = fopen("/proc/self/status", "r");
  fprintf(out, "%d %d %d, %d descriptors\n", streams[0], streams[1], streams[2], descriptors);
  for (char line[4096]; fgets(line, sizeof line, status);) {
    const char *wanted[] = {"SigBlk", "SigIgn", "SigCgt", "Threads", "Umask"};
    for (int index = 0; index < 5; index++) if (strstr(line, wanted[index]) == line) fputs(line, out);
  }
}

// Prints the sender of each signal, until SIGRTMIN + 1. Real-time signals never merge.
static void signals(void) {
  sigset_t all;
  siginfo_t info;
  sigfillset(&all), sigprocmask(SIG_BLOCK, &all, NULL), alarm(60);
  puts("ready"), fflush(stdout);
  while (sigwaitinfo(&all, &info) != SIGRTMIN + 1 && info.si_signo != SIGALRM) {
    printf("%d from %s\n", info.si_signo, info.si_pid == getppid() ? "parent" : "outside"), fflush(stdout);
  }
}

int main(int count, char **words) {
#define IS(word) (strcmp(words[1], word) == 0)
  push = dlsym(RTLD_DEFAULT, "roctxRangePushA");
  pop = dlsym(RTLD_DEFAULT, "roctxRangePop");
  if (IS("range")) ranges(words[2], 1);
  else if (IS("forks")) forks(atoi(words[2]));
  else if (IS("threads")) threads(atoi(words[2]));
  else if (IS("spawns")) spawns(words[0]);
  else if (IS("one_pid")) one_pid(atoi(words[2]));
  else if (IS("surroundings")) surroundings(words[2]);
  else if (IS("signals")) signals();
  else if (IS("signals_in_own_group")) setpgid(0, 0), signals();
  else abort();
}
