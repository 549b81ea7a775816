// Comparing and hashing handles, so that they can be the keys of maps.
#pragma once

#include <rocprofiler-sdk/rocprofiler.h>

#include <functional>
#include <tuple>

#define WAVETAP_COMPARE(type, key)                                                                \
  inline bool operator==(const type &a, const type &b) { return key(a) == key(b); }               \
  inline bool operator!=(const type &a, const type &b) { return key(a) != key(b); }               \
  inline bool operator<(const type &a, const type &b) { return key(a) < key(b); }                 \
  inline bool operator>(const type &a, const type &b) { return key(a) > key(b); }                 \
  inline bool operator<=(const type &a, const type &b) { return key(a) <= key(b); }               \
  inline bool operator>=(const type &a, const type &b) { return key(a) >= key(b); }
#define WAVETAP_BY_HANDLE(it) it.handle
#define WAVETAP_BY_ID(it) it.id.handle
#define WAVETAP_BY_EXTENTS(it) std::tie(it.x, it.y, it.z)
#define WAVETAP_HANDLE(type)                                                                      \
  WAVETAP_COMPARE(type, WAVETAP_BY_HANDLE)                                                        \
  template <> struct std::hash<type> {                                                            \
    size_t operator()(const type &it) const noexcept { return it.handle; }                        \
  };

WAVETAP_HANDLE(rocprofiler_address_t)
WAVETAP_HANDLE(rocprofiler_agent_id_t)
WAVETAP_HANDLE(rocprofiler_buffer_id_t)
WAVETAP_HANDLE(rocprofiler_callback_thread_t)
WAVETAP_HANDLE(rocprofiler_context_id_t)
WAVETAP_HANDLE(rocprofiler_counter_config_id_t)
WAVETAP_HANDLE(rocprofiler_counter_id_t)
WAVETAP_HANDLE(rocprofiler_queue_id_t)
WAVETAP_HANDLE(rocprofiler_stream_id_t)
#ifdef WAVETAP_HAS_HSA
WAVETAP_HANDLE(hsa_agent_t)
WAVETAP_HANDLE(hsa_executable_t)
WAVETAP_HANDLE(hsa_signal_t)
#endif
WAVETAP_COMPARE(rocprofiler_agent_v0_t, WAVETAP_BY_ID)
WAVETAP_COMPARE(rocprofiler_dim3_t, WAVETAP_BY_EXTENTS)

#undef WAVETAP_COMPARE
#undef WAVETAP_BY_HANDLE
#undef WAVETAP_BY_ID
#undef WAVETAP_BY_EXTENTS
#undef WAVETAP_HANDLE
