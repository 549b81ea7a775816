/* Marks and ranges, with which a program annotates its work. */
#pragma once

#include <rocprofiler-sdk-roctx/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#include <rocprofiler-sdk-roctx/functions.h>
#ifdef __cplusplus
}
#endif

#define roctxMark(message) roctxMarkA(message)
#define roctxRangePush(message) roctxRangePushA(message)
#define roctxRangeStart(message) roctxRangeStartA(message)
