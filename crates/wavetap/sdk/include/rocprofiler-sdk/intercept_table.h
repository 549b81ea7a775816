/* The tables themselves are declared by ROCm's headers, and only for C++. */
#pragma once

#include <rocprofiler-sdk/rocprofiler.h>

#ifdef __cplusplus
#if defined(WAVETAP_HAS_HIP) && __has_include(<hip/amd_detail/hip_api_trace.hpp>)
#include <hip/hip_runtime.h>
#include <hip/hip_deprecated.h>
#include <hip/amd_detail/amd_hip_gl_interop.h>
#include <hip/amd_detail/hip_api_trace.hpp>
#endif
#if defined(WAVETAP_HAS_HSA) && __has_include(<hsa/hsa_api_trace.h>)
/* Without this, the header looks for its neighbours in a folder of ROCr's sources. */
#pragma push_macro("AMD_INTERNAL_BUILD")
#undef AMD_INTERNAL_BUILD
#define AMD_INTERNAL_BUILD
#include <hsa/hsa_api_trace.h>
#pragma pop_macro("AMD_INTERNAL_BUILD")
#endif
#endif
