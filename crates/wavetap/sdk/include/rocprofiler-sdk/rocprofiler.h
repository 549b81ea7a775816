/* The C interface of ROCprofiler-SDK 1.x, as wavetap implements it. The other headers of this
 * folder have their usual names, and lead here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rocprofiler-sdk-roctx/types.h>
#include <rocprofiler-sdk/defines.h>
#include <rocprofiler-sdk/vendor_types.h>

ROCPROFILER_EXTERN_C_INIT

#include <rocprofiler-sdk/declarations.h>

ROCPROFILER_API rocprofiler_status_t rocprofiler_load_counter_definition(
    const char *yaml, size_t size, rocprofiler_counter_flag_t flags);

static inline uint64_t rocprofiler_record_header_compute_hash(uint32_t category, uint32_t kind) {
  return (uint64_t)kind << 32 | category;
}

/* The names that counters had before release 1.0. */
#define rocprofiler_create_profile_config rocprofiler_create_counter_config
#define rocprofiler_destroy_profile_config rocprofiler_destroy_counter_config
#define rocprofiler_configure_buffered_dispatch_counting_service \
  rocprofiler_configure_buffer_dispatch_counting_service

ROCPROFILER_EXTERN_C_FINI
