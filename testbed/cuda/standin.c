// Stands in for the CUDA driver and for CUPTI, so that the back end's logic is tested with no GPU.
// It is built as libcuda.so.1 against NVIDIA's headers, and does what the real ones were seen to:
// a record is made during its call, a flush closes the open buffer, and a plain flush keeps back a
// buffer that holds unfinished work, and all after it. A thread whose callback goes off during the
// call is never heard of again, and a memset has no times while kernels have no records. Where the
// real ones may crash, this always does. The GPU kit checks the same things on hardware.
#include <cupti.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "standin.h"

enum { DRIVER = CUPTI_CB_DOMAIN_DRIVER_API, RUNTIME = CUPTI_CB_DOMAIN_RUNTIME_API };
enum { LAUNCH = 1, GRAPH, ALLOCATE, WAIT, GETTER, START, STOP, BEGIN_CAPTURE, END_CAPTURE, INSTANTIATE, ENABLE_NODE, COPY, SET, CALLS };

static const char *const NAMES[3][CALLS] = {
    [RUNTIME] = {[LAUNCH] = "cudaLaunchKernel_v7000", [GRAPH] = "cudaGraphLaunch_v10000",
                 [ALLOCATE] = "cudaMalloc_v3020", [WAIT] = "cudaDeviceSynchronize_v3020",
                 [GETTER] = "cudaGetDevice_v3020", [START] = "cudaProfilerStart_v4000",
                 [STOP] = "cudaProfilerStop_v4000", [COPY] = "cudaMemcpy_v3020",
                 [SET] = "cudaMemset_v3020"},
    [DRIVER] = {[LAUNCH] = "cuLaunchKernel", [GRAPH] = "cuGraphLaunch", [SET] = "cuMemsetD8_v2",
                [GETTER] = "cuKernelGetName",
                [BEGIN_CAPTURE] = "cuStreamBeginCapture_v2", [END_CAPTURE] = "cuStreamEndCapture",
                [INSTANTIATE] = "cuGraphInstantiateWithFlags", [ENABLE_NODE] = "cuGraphNodeSetEnabled"},
};

typedef union {
  CUpti_ActivityKernel10 kernel;
  CUpti_ActivityMemcpy6 copy;
  CUpti_ActivityMemset4 set;
  CUpti_ActivityMemory4 memory;
} Record;

typedef struct {
  Record *records;
  size_t used, room;
} Buffer;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Buffer buffers[1024];
static size_t buffer_count;
static atomic_int last_is_open, capturing, taken_over;
static CUpti_CallbackFunc subscriber;
static void *subscribers_own;
static CUpti_BuffersCallbackRequestFunc lend;
static CUpti_BuffersCallbackCompleteFunc take_back;
static CUpti_TimestampCallbackFunc now;
static atomic_bool hooked[4][32], active[128], has_buffers_by_thread = 1;
static atomic_uint last_id, launches_under_way, flushes;

static int setting(const char *name, int otherwise) {
  return getenv(name) ? atoi(getenv(name)) : otherwise;
}

#include "profiler.c"

static _Thread_local const char *launching;
static _Thread_local const void *arguments;
static _Thread_local int status;
// Only the default stream is ever captured.
static _Thread_local CUstream stream;
static _Thread_local int was_hooked[4][32], is_unheard[4];
static _Thread_local void (*while_launching)(void);

static void call_back(int domain, int call, int site, uint32_t id) {
  const union { cuLaunchKernel_params launch; char others[128]; } parameters = {
      {.gridDimX = 4, .gridDimY = 1, .gridDimZ = 1, .blockDimX = 32, .hStream = stream}};
  CUpti_CallbackData data = {.callbackSite = site, .functionParams = arguments ? arguments : &parameters,
                             .symbolName = launching, .context = (CUcontext)&lock,
                             .functionReturnValue = &status, .correlationId = id};
  int is_hooked = hooked[domain][call];
  if (site == CUPTI_API_ENTER) was_hooked[domain][call] = is_hooked;
  else if (was_hooked[domain][call] && !is_hooked) is_unheard[domain] = 1;
  if (is_hooked && !is_unheard[domain]) subscriber(subscribers_own, domain, call, &data);
}

static uint32_t enter(int domain, int call) {
  uint32_t id = ++last_id;
  call_back(domain, call, CUPTI_API_ENTER, id);
  return id;
}

static void hand_back(int unfinished_too) {
  size_t kept = 0;
  for (size_t index = 0; index < buffer_count; index++) {
    Buffer buffer = buffers[index];
    int is_due = !kept;
    for (size_t at = 0; is_due && at < buffer.used && !unfinished_too; at++) {
      CUpti_ActivityKernel10 *record = &buffer.records[at].kernel;
      is_due = record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || record->end != 0;
    }
    if (is_due) take_back(NULL, 0, (uint8_t *)buffer.records, buffer.room * sizeof(Record), buffer.used * sizeof(Record));
    else buffers[kept++] = buffer;
  }
  buffer_count = kept;
}

static void add(Record record) {
  if (!active[record.kernel.kind] || taken_over || is_unheard[DRIVER]) return;
  pthread_mutex_lock(&lock);
  if (!last_is_open || buffers[buffer_count - 1].used == buffers[buffer_count - 1].room) {
    uint8_t *start;
    size_t bytes, most;
    lend(&start, &bytes, &most);
    if (!start) return (void)pthread_mutex_unlock(&lock);
    buffers[buffer_count++] = (Buffer){(Record *)start, 0, bytes / sizeof(Record)};
    last_is_open = 1;
  }
  buffers[buffer_count - 1].records[buffers[buffer_count - 1].used++] = record;
  pthread_mutex_unlock(&lock);
}

// A node's handle is its id. Graph 1 is the captured one, and graph 2 its instance.
static uint64_t captured_nodes;

static void tell_of_node(int event, uint64_t graph, uint64_t node) {
  CUpti_GraphData nodes = {.node = (CUgraphNode)(graph << 32 | node), .originalNode = (CUgraphNode)(1ull << 32 | node)};
  CUpti_ResourceData data = {.resourceDescriptor = &nodes};
  if (hooked[CUPTI_CB_DOMAIN_RESOURCE][event]) subscriber(NULL, CUPTI_CB_DOMAIN_RESOURCE, event, &data);
}

void instantiate(void) {
  for (uint64_t node = 0; node < captured_nodes; node++) {
    tell_of_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, 2, node);
    tell_of_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, 2, node);
  }
}

static void run(const char *name, uint32_t id, int finishes, uint32_t graph, uint64_t node) {
  if (capturing && !stream) tell_of_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, 1, captured_nodes++);
  if ((capturing && !stream) || status || !now) return;
  uint64_t start = now();
  if (!graph) count_kernel(name);
  add((Record){.kernel = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = name,
                          .start = start, .end = finishes ? now() : 0, .correlationId = id,
                          .gridX = 4, .gridY = 1, .gridZ = 1, .blockX = 32, .streamId = 7, .graphId = graph,
                          .graphNodeId = (uint64_t)graph << 32 | node}});
}

// What a workload calls.

void launch(const char *name, int finishes) {
  launching = name;
  uint32_t id = enter(RUNTIME, LAUNCH);
  call_back(DRIVER, GETTER, CUPTI_API_ENTER, id);
  call_back(DRIVER, GETTER, CUPTI_API_EXIT, id);
  call_back(DRIVER, LAUNCH, CUPTI_API_ENTER, id);
  launches_under_way++;
  if (while_launching) while_launching();
  run(name, id, finishes, 0, 0);
  launches_under_way--;
  call_back(DRIVER, LAUNCH, CUPTI_API_EXIT, id);
  call_back(RUNTIME, LAUNCH, CUPTI_API_EXIT, id);
}

void launch_slowly(const char *name, void (*meanwhile)(void)) { while_launching = meanwhile, launch(name, 1), while_launching = NULL; }
void launch_beside_capture(const char *name) { stream = (CUstream)&lock, launch(name, 1), stream = NULL; }
void fail_to_launch(const char *name) { status = CUDA_ERROR_INVALID_VALUE, launch(name, 1), status = 0; }

static void plain_call(int domain, int call) { call_back(domain, call, CUPTI_API_EXIT, enter(domain, call)); }

// The graph is made with one kernel more, which is then disabled. It has fewer than 254.
void launch_graph(const char *name, int nodes) {
  CUgraphExec executable = (CUgraphExec)(nodes + 2ul);
  arguments = &(cuGraphInstantiateWithFlags_params){&executable, (CUgraph)((nodes + 2ul) << 8)};
  plain_call(DRIVER, INSTANTIATE);
  arguments = &(cuGraphNodeSetEnabled_params){executable, (CUgraphNode)(CU_GRAPH_NODE_TYPE_KERNEL + 1), 0};
  plain_call(DRIVER, ENABLE_NODE);
  arguments = &(cuGraphLaunch_params){executable};
  uint32_t id = enter(RUNTIME, GRAPH);
  call_back(DRIVER, GRAPH, CUPTI_API_ENTER, id);
  for (int node = 0; node < nodes; node++) run(name, id, 1, 2, node);
  call_back(DRIVER, GRAPH, CUPTI_API_EXIT, id);
  call_back(RUNTIME, GRAPH, CUPTI_API_EXIT, id);
  arguments = NULL;
}

void allocate(size_t bytes) {
  uint32_t id = enter(RUNTIME, ALLOCATE);
  add((Record){.memory = {.kind = CUPTI_ACTIVITY_KIND_MEMORY2, .correlationId = id, .bytes = bytes,
                          .memoryOperationType = CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION,
                          .memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE, .address = 4096,
                          .timestamp = now ? now() : 0}});
  call_back(RUNTIME, ALLOCATE, CUPTI_API_EXIT, id);
}

void upload(size_t bytes) {
  uint32_t id = enter(RUNTIME, COPY);
  uint64_t start = now();
  add((Record){.copy = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY, .correlationId = id, .bytes = bytes,
                        .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, .start = start, .end = now()}});
  call_back(RUNTIME, COPY, CUPTI_API_EXIT, id);
}

void set_memory(size_t bytes) {
  uint32_t id = enter(RUNTIME, SET);
  call_back(DRIVER, SET, CUPTI_API_ENTER, id);
  uint64_t start = kernels_are_recorded() ? now() : 0;
  add((Record){.set = {.kind = CUPTI_ACTIVITY_KIND_MEMSET, .correlationId = id, .bytes = bytes,
                       .start = start, .end = start ? now() : 0}});
  call_back(DRIVER, SET, CUPTI_API_EXIT, id);
  call_back(RUNTIME, SET, CUPTI_API_EXIT, id);
}

void fail_to_allocate(size_t bytes) {
  cudaMalloc_v3020_params parameters = {.size = bytes};
  cudaError_t status = cudaErrorMemoryAllocation;
  CUpti_CallbackData data = {.callbackSite = CUPTI_API_EXIT, .functionParams = &parameters,
                             .functionReturnValue = &status, .correlationId = enter(RUNTIME, ALLOCATE)};
  if (hooked[RUNTIME][ALLOCATE]) subscriber(NULL, RUNTIME, ALLOCATE, &data);
}

void synchronize(void) {
  uint32_t id = enter(RUNTIME, WAIT);
  pthread_mutex_lock(&lock);
  for (Buffer *buffer = buffers; buffer < buffers + buffer_count; buffer++) {
    for (Record *it = buffer->records; it < buffer->records + buffer->used; it++) {
      if (it->kernel.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && !it->kernel.end) it->kernel.end = now();
    }
  }
  pthread_mutex_unlock(&lock);
  call_back(RUNTIME, WAIT, CUPTI_API_EXIT, id);
}

void get_device(void) { plain_call(RUNTIME, GETTER); }
void profile(int on) { plain_call(RUNTIME, on ? START : STOP); }
void capture(int on) { plain_call(DRIVER, (capturing = on) ? BEGIN_CAPTURE : END_CAPTURE); }
void take_over(void) { taken_over = 1; }
void close_buffer(void) { last_is_open = 0; }
int has_open_buffer(void) { return last_is_open; }
void lose_thread(void) { is_unheard[DRIVER] = 1; }
void wait_for_flushes(int count) { for (unsigned until = flushes + count; flushes < until;) usleep(1000); }
int kernels_are_recorded(void) { return active[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL]; }
int launches_are_hooked(void) { return hooked[RUNTIME][LAUNCH] || kernels_are_recorded(); }

// The driver.

CUresult cuInit(unsigned flags) {
  static int is_up;
  const char *injection = getenv("CUDA_INJECTION64_PATH");
  if (is_up++ || !injection) return 0;
  ((int (*)(void))dlsym(dlopen(injection, RTLD_NOW), "InitializeInjection"))();
  call_back(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, 0, 0);
  return 0;
}
CUresult cuDriverGetVersion(int *version) { return *version = setting("STANDIN_DRIVER", 13000), 0; }
CUresult cuGetErrorName(CUresult error, const char **name) { return *name = "an error", 0; }
CUresult cuDeviceGetCount(int *count) { return *count = 1, 0; }
CUresult cuDeviceGetName(char *name, int size, CUdevice device) { return strcpy(name, "Stand-in"), 0; }
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) { return memset(uuid, 7, 16), 0; }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) { return *value = 9, 0; }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) { return *bytes = 1 << 30, 0; }
CUresult cuStreamIsCapturing(CUstream it, CUstreamCaptureStatus *state) { return *state = capturing && !it, 0; }
// Graph N << 8 holds a copy and the child graph N, which holds N - 1 kernels. A node's handle is one
// more than its type, or for a child that of its parent.
CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
  size_t handle = (size_t)graph;
  *count = handle >> 8 ? 2 : handle - 1;
  for (size_t at = 0; nodes && at < *count; at++) {
    nodes[at] = (CUgraphNode)(handle >> 8 == 0 ? CU_GRAPH_NODE_TYPE_KERNEL + 1 : at ? handle : CU_GRAPH_NODE_TYPE_MEMCPY + 1);
  }
  return 0;
}
CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) {
  return *type = (size_t)node >> 8 ? CU_GRAPH_NODE_TYPE_GRAPH : (size_t)node - 1, 0;
}
CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *graph) { return *graph = (CUgraph)((size_t)node >> 8), 0; }
CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *out, CUmemGenericAllocationHandle it) { return 1; }

// CUPTI.

CUptiResult cuptiGetVersion(uint32_t *version) { return *version = setting("STANDIN_CUPTI", CUPTI_API_VERSION), 0; }
CUptiResult cuptiGetResultString(CUptiResult result, const char **name) { return *name = "an error", 0; }
CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
  return id >= CALLS || !(*name = NAMES[domain][id]);
}
CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *data) {
  if (subscriber) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  return subscriber = callback, subscribers_own = data, setting("STANDIN_SUBSCRIBE", 0);
}
CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t *id) { return *id = (uint64_t)node, 0; }
CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) { return memset(hooked, 0, sizeof hooked), subscriber = NULL, 0; }
CUptiResult cuptiFinalize(void) { return memset(active, 0, sizeof active), 0; }
CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  hooked[domain][id] = on;
  return 0;
}
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request, CUpti_BuffersCallbackCompleteFunc complete) {
  return lend = request, take_back = complete, 0;
}
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) { return now = clock, 0; }
CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute which, size_t *size, void *value) {
  if (which == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER) has_buffers_by_thread = *(uint8_t *)value;
  return 0;
}
CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  active[kind] = 1;
  return 0;
}
CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && launches_under_way) abort();
  active[kind] = 0;
  return 0;
}
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *dropped) { return *dropped = 0, 0; }
CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  if (has_buffers_by_thread && launches_under_way) abort();
  pthread_mutex_lock(&lock);
  last_is_open = 0;
  flushes++;
  hand_back(flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  pthread_mutex_unlock(&lock);
  return 0;
}
CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **record) {
  uint8_t *next = *record ? (uint8_t *)*record + sizeof(Record) : buffer;
  return next < buffer + used ? (*record = (CUpti_Activity *)next, 0) : CUPTI_ERROR_MAX_LIMIT_REACHED;
}
