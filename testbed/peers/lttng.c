// ROCTx's push and pop as LTTng-UST tracepoints, to preload.

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng.h"

int roctxRangePushA(const char* name) {
  lttng_ust_tracepoint(peer, push, name);
  return 0;
}

int roctxRangePop(void) {
  lttng_ust_tracepoint(peer, pop);
  return 0;
}
