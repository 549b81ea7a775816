/* The types and macros of ROCTx. */
#pragma once

#include <stdint.h>

#define ROCTX_IS_ROCPROFILER_SDK 1
#define ROCTX_VERSION_MAJOR 1
#define ROCTX_VERSION_MINOR 3
#define ROCTX_VERSION_PATCH 2
#define ROCTX_VERSION 10302
#ifndef ROCTX_API
#define ROCTX_API __attribute__((visibility("default")))
#endif

typedef uint64_t roctx_range_id_t;
typedef uint64_t roctx_thread_id_t;

struct hsa_agent_s;
struct ihipStream_t;
