/* Launches from known places. Each launch is of another size, which tells its row. */

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../opencl/setup.h"

uint64_t roctxRangeStartA(const char *) __attribute__((weak));
void roctxRangeStop(uint64_t) __attribute__((weak));

#define APART __attribute__((noipa))

static cl_kernel add;

APART void set_up(void) {
    set_up_on(0);
    add = kernel_on("add", buffer_of(BYTES));
}

APART void launch_number(size_t number) {
    size_t one = 1;
    OK(clEnqueueNDRangeKernel(queue, add, 1, NULL, &number, &one, NO_EVENTS));
    OK(clFinish(queue));
}

static pthread_barrier_t turn;
#define TAKE_TURNS(body) (pthread_barrier_wait(&turn), (body), pthread_barrier_wait(&turn))

static void *helper(void *unused) {
    TAKE_TURNS(launch_number(10));
    TAKE_TURNS(launch_number(11));
    TAKE_TURNS((roctxRangePushA("own"), launch_number(12), roctxRangePop()));
    TAKE_TURNS(launch_number(13));
    TAKE_TURNS(launch_number(14));
    return NULL;
}

static void paths(void) {
    pthread_t thread;
    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&thread, NULL, helper, NULL);
    launch_number(1);
    roctxRangePushA("step");
    launch_number(2);
    uint64_t request = roctxRangeStartA("request");
    roctxRangePushA("two\nlines");
    launch_number(3);
    TAKE_TURNS(0);
    roctxRangeStop(request);
    launch_number(4);
    roctxRangePop();
    roctxRangePushA("backward");
    int zero = 0;
    OK(clEnqueueWriteBuffer(queue, buffer_of(77), CL_TRUE, 0, sizeof zero, &zero, NO_EVENTS));
    TAKE_TURNS(0);
    TAKE_TURNS(0);
    roctxRangePop();
    TAKE_TURNS(0);
    roctxRangePop();
    TAKE_TURNS(0);
    pthread_join(thread, NULL);
}

static atomic_int is_done;

static void *launch_many(void *unused) {
    for (int count = 0; count < 3000; count++) launch_number(1);
    is_done = 1;
    return NULL;
}

/* The main thread changes its ranges as fast as it can, while another reads them. */
static void race(void) {
    static const char *const NAMES[][2] = {{"a", "aaaaaaaaaaaaaaaaaaaaaaaa"}, {"bbbbbbbbbbbb", "b"}};
    pthread_t thread;
    pthread_create(&thread, NULL, launch_many, NULL);
    for (int round = 0; !is_done; round++) {
        for (int level = 0; level < 2; level++) roctxRangePushA(NAMES[round % 2][level]);
        if (round % 16 < 2 && round / 16 % 2 == round % 2) usleep(50);
        for (int level = 0; level < 2; level++) roctxRangePop();
    }
    pthread_join(thread, NULL);
}

static void refusals(void) {
    roctxRangePushA("too much");
    CHECK(!clCreateBuffer(context, CL_MEM_READ_WRITE, 1ull << 50, NULL, NULL));
    CHECK(!clSVMAlloc(context, CL_MEM_READ_WRITE, 1ull << 51, 0));
    CHECK(!clCreateBuffer(context, CL_MEM_READ_WRITE, 0, NULL, NULL));
    roctxRangePop();
}

static inline __attribute__((always_inline)) void inlined(void) { launch_number(1); }

APART void caller(void) {
    inlined();
    buffer_of(77);
    __asm__ volatile("");
}

/* Says where it is, and waits for a line or the end of its input. */
static void meet(const char *place) {
    puts(place), fflush(stdout), getchar();
}

APART static void spin(double seconds) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int count = 0; count < 200000; count++) continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while (now.tv_sec - start.tv_sec + (now.tv_nsec - start.tv_nsec) / 1e9 < seconds);
}

/* A call in the last place would leave no frame. */
#define SPINNER(name, seconds) APART static void *name(void *unused) { return spin(seconds), unused; }
SPINNER(in_main, 0.4)
SPINNER(in_thread, 0.2)
SPINNER(in_child, 0.2)
SPINNER(in_pause, 0.3)

static void busy(void) {
    pthread_t thread;
    roctxRangePushA("busy");
    in_main(NULL);
    roctxRangePop();
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) in_child(NULL), _exit(0);
    wait(NULL);
}

int main(int count, char **arguments) {
    set_up();
    if (!strcmp(arguments[1], "paths")) paths();
    if (!strcmp(arguments[1], "calls")) caller(), meet("called");
    if (!strcmp(arguments[1], "busy")) busy();
    if (!strcmp(arguments[1], "pause")) in_pause(NULL), busy();
    if (!strcmp(arguments[1], "race")) race();
    if (!strcmp(arguments[1], "refusals")) refusals();
}
