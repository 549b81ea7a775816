// The floor: the least that a CUPTI tracer with wavetap's defaults can cost. It asks for the same
// activity and callbacks, on the same clock, and throws all of it away.
// The driver loads it through CUDA_INJECTION64_PATH. With FLOOR_PAUSED set, it is the least that a
// pause can cost: it switches all of that off again when the program's first call returns.
#include <cupti.h>
#include <x86intrin.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <ranges>
#include <string_view>
#include <thread>
#include <vector>

namespace {

constexpr size_t BUFFER_BYTES = 1 << 20;
constexpr CUpti_ActivityKind KINDS[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                        CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET};
constexpr auto FLUSH_PERIOD = std::chrono::milliseconds(100);

// The calls that launch, copy, set, allocate, free or wait, by what follows `cuda` or `cu`.
constexpr std::string_view HOOKED[] = {
    "Launch", "GraphLaunch", "Memcpy", "Memset",
    "Malloc", "HostAlloc", "MemAlloc", "MemHostAlloc", "MemCreate", "MemMap",
    "Free", "MemFree", "MemRelease", "MemUnmap",
    "CtxSynchronize", "DeviceSynchronize", "StreamSynchronize", "EventSynchronize",
    "StreamWaitEvent",
};

struct State {
  CUpti_SubscriberHandle subscriber;
  std::mutex pool_lock;
  std::vector<uint8_t*> pool;  // Zeroed.
  std::mutex flush_lock;
  bool finished = false;
  // These two let the benchmark tell a floor that works from one that does nothing.
  std::atomic<size_t> activity_bytes{0};
  std::atomic<bool> called_back{false};
};

// Never destroyed, since CUPTI's threads outlive static destructors.
State& state = *new State;

void require(CUptiResult result, const char* call) {
  if (result == CUPTI_SUCCESS) return;
  std::fprintf(stderr, "floor: %s failed with %d\n", call, result);
  std::_Exit(1);
}
#define REQUIRE(call) require(call, #call)

uint64_t CUPTIAPI now() { return __rdtsc(); }

void CUPTIAPI on_call(void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {
  state.called_back.store(true, std::memory_order_relaxed);
}

void CUPTIAPI pause_after_call(void*, CUpti_CallbackDomain domain, CUpti_CallbackId, const void* data) {
  auto site = static_cast<const CUpti_CallbackData*>(data)->callbackSite;
  if (domain != CUPTI_CB_DOMAIN_RUNTIME_API || site != CUPTI_API_EXIT) return;
  for (CUpti_ActivityKind kind : KINDS | std::views::reverse) REQUIRE(cuptiActivityDisable(kind));
  REQUIRE(cuptiEnableAllDomains(0, state.subscriber));
  std::fprintf(stderr, "floor: paused\n");
}

void CUPTIAPI lend_buffer(uint8_t** buffer, size_t* size, size_t* max_records) {
  std::lock_guard lock(state.pool_lock);
  if (state.pool.empty()) state.pool.push_back(static_cast<uint8_t*>(std::calloc(1, BUFFER_BYTES)));
  *buffer = state.pool.back();
  state.pool.pop_back();
  *size = BUFFER_BYTES;
  *max_records = 0;
}

void CUPTIAPI take_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t used) {
  state.activity_bytes += used;
  std::memset(buffer, 0, used);
  std::lock_guard lock(state.pool_lock);
  state.pool.push_back(buffer);
}

void hook_calls(CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain, uint32_t count,
                std::string_view prefix) {
  for (uint32_t id = 1; id < count; id++) {
    const char* full_name = nullptr;
    if (cuptiGetCallbackName(domain, id, &full_name) != CUPTI_SUCCESS || !full_name) continue;
    std::string_view name = full_name;
    // CUDA 13 compiles `<<<>>>` to `__cudaLaunchKernel`.
    if (name.starts_with("__")) name.remove_prefix(2);
    if (!name.starts_with(prefix)) continue;
    name.remove_prefix(prefix.size());
    for (std::string_view hooked : HOOKED) {
      if (name.starts_with(hooked)) REQUIRE(cuptiEnableCallback(1, subscriber, domain, id));
    }
  }
}

void flush_periodically() {
  for (;;) {
    std::this_thread::sleep_for(FLUSH_PERIOD);
    std::lock_guard lock(state.flush_lock);
    if (state.finished) return;
    cuptiActivityFlushAll(0);
  }
}

void finish() {
  std::lock_guard lock(state.flush_lock);
  state.finished = true;
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  if (state.activity_bytes > 0 && state.called_back) {
    std::fprintf(stderr, "floor: saw calls and %zu bytes\n", state.activity_bytes.load());
  }
}

}  // namespace

extern "C" int InitializeInjection() {
  auto& subscriber = state.subscriber;
  auto callback = std::getenv("FLOOR_PAUSED") ? pause_after_call : on_call;
  REQUIRE(cuptiSubscribe(&subscriber, callback, nullptr));
  hook_calls(subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_SIZE, "cuda");
  hook_calls(subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_SIZE, "cu");

  uint8_t zeroed = 1, by_thread = 0;
  size_t size = 1;
  REQUIRE(cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER, &size, &by_thread));
  REQUIRE(cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &zeroed));
  REQUIRE(cuptiActivityRegisterTimestampCallback(now));
  REQUIRE(cuptiActivityRegisterCallbacks(lend_buffer, take_buffer));
  for (CUpti_ActivityKind kind : KINDS) REQUIRE(cuptiActivityEnable(kind));

  std::thread(flush_periodically).detach();
  std::atexit(finish);
  return 1;
}
