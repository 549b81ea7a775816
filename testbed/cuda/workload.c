// Does what its arguments say, in order, on the stand-in. `launch:NAME:COUNT` is one step.
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "standin.h"

int cuInit(unsigned flags);
// In guest.c.
void guest_start(const char *clock), guest_stop(void);

static double thread_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static void *launch_some(void *name) {
  for (int index = 0; index < 300; index++) launch(name, 1);
  return NULL;
}

// Each thread launches another ending of the name, 300 times.
static void launch_from_threads(const char *name) {
  pthread_t threads[strlen(name)];
  for (int index = 0; name[index]; index++) pthread_create(&threads[index], NULL, launch_some, (void *)(name + index));
  for (int index = 0; name[index]; index++) pthread_join(threads[index], NULL);
}

static void meet(const char *place) { puts(place), fflush(stdout), getchar(); }
static void meet_and_linger(void) { meet("launching"), wait_for_flushes(5); }

static void step(const char *verb, const char *name, int count) {
#define IS(word) (strcmp(verb, word) == 0)
  if (IS("launch")) while (count--) launch(name, 1);
  else if (IS("spin")) launch(name, 0);
  else if (IS("trickle")) while (count--) launch(name, 1), close_buffer();
  else if (IS("flushes")) wait_for_flushes(count);
  else if (IS("slowly")) launch_slowly(name, meet_and_linger);
  else if (IS("beside")) while (count--) launch_beside_capture(name);
  else if (IS("fail")) fail_to_launch(name);
  else if (IS("guest")) guest_start(name);
  else if (IS("guest_stop")) guest_stop();
  else if (IS("kill")) kill(getppid(), SIGKILL), raise(SIGKILL);
  else if (IS("threads")) launch_from_threads(name);
  else if (IS("stowaway")) add_stowaway();
  else if (IS("released")) while (counters_are_in_use()) usleep(1000);
  else if (IS("decoded")) while (!samples_were_decoded(count)) usleep(1000);
  else if (IS("graph")) launch_graph(name, count);
  else if (IS("allocate")) allocate(count);
  else if (IS("upload")) upload(count);
  else if (IS("set")) set_memory(count);
  else if (IS("refuse")) fail_to_allocate(count);
  else if (IS("instantiate")) instantiate();
  else if (IS("synchronize")) synchronize();
  else if (IS("get")) get_device();
  else if (IS("profile")) profile(count);
  else if (IS("capture")) capture(count);
  else if (IS("take_over")) take_over();
  else if (IS("lose_thread")) lose_thread();
  else if (IS("push")) ((int (*)(const char *))dlsym(NULL, "roctxRangePushA"))(name);
  else if (IS("pop")) ((int (*)(void))dlsym(NULL, "roctxRangePop"))();
  else if (IS("sample")) ((void (*)(size_t))dlsym(dlopen(getenv("ROCP_TOOL_LIBRARIES"), RTLD_LAZY), "sample"))(count);
  else if (IS("unhooked")) while (launches_are_hooked()) usleep(1000);
  else if (IS("unrecorded")) while (kernels_are_recorded()) usleep(1000);
  else if (IS("flushed")) while (has_open_buffer()) usleep(1000);
  else if (IS("fork")) fork() ? wait(NULL) : (exit(0), 0);
  else if (IS("_exit")) _exit(0);
  else if (IS("meet")) meet(name);
  else if (IS("time")) {
    // The launching thread's own time for each launch, with a GPU's pace between launches.
    double spent = 0;
    for (int done = 0; done < count; done += 200, usleep(1000)) {
      spent -= thread_ns();
      for (int index = 0; index < 200; index++) launch(name, 1);
      spent += thread_ns();
    }
    printf("%.0f ns\n", spent / count);
  } else abort();
}

int main(int count, char **steps) {
  if (getenv("GUEST_FIRST")) guest_start("unix");
  cuInit(0);
  for (int index = 1; index < count; index++) {
    char *rest = strdup(steps[index]);
    const char *verb = strsep(&rest, ":"), *name = strsep(&rest, ":");
    step(verb, name, rest ? atoi(rest) : 0);
  }
}
