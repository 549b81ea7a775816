// A profiler inside the program, which makes the calls that torch.profiler's Kineto does.
#include <cupti.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <x86intrin.h>

enum { BUFFER_BYTES = 4 << 20, LAUNCH_CALLBACK = 1 };

static CUpti_SubscriberHandle subscriber;
static CUpti_TimestampCallbackFunc now;
static uint64_t began;
static int buffers, calls, kernels, untimely;

#define OK(call) ((call) ? fprintf(stderr, "guest: %s failed\n", #call), exit(9) : (void)0)

static uint64_t unix_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_sec * 1000000000ul + time.tv_nsec;
}

static uint64_t cycles(void) { return __rdtsc(); }

static void on_call(void *counter, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
  *(int *)counter += ((CUpti_CallbackData *)data)->callbackSite == CUPTI_API_ENTER;
}

static void lend(uint8_t **start, size_t *bytes, size_t *most) {
  buffers++, *start = malloc(*bytes = BUFFER_BYTES), *most = 0;
}

static void take_back(CUcontext context, uint32_t stream, uint8_t *start, size_t bytes, size_t used) {
  for (CUpti_Activity *record = NULL; cuptiActivityGetNextRecord(start, used, &record) == 0;) {
    CUpti_ActivityKernel10 *kernel = (void *)record;
    if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
    kernels++, untimely += !(began <= kernel->start && kernel->start <= kernel->end && kernel->end <= now());
  }
  memset(start, 0xff, used), free(start);
}

// With the clock "unix", it leaves CUPTI's own in place.
void guest_start(const char *clock) {
  buffers = calls = kernels = untimely = 0;
  now = strcmp(clock, "unix") ? cycles : unix_ns;
  began = now();
  OK(cuptiSubscribe(&subscriber, on_call, &calls));
  OK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, LAUNCH_CALLBACK));
  if (now == cycles || getenv("GUEST_FIRST")) OK(cuptiActivityRegisterTimestampCallback(now));
  OK(cuptiActivityRegisterCallbacks(lend, take_back));
  OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
}

void guest_stop(void) {
  OK(cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
  OK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  OK(cuptiUnsubscribe(subscriber));
  OK(cuptiFinalize());
  printf("%d calls, %d kernels, %d untimely, %d buffers\n", calls, kernels, untimely, buffers), fflush(stdout);
}
