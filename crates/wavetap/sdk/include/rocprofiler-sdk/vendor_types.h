/* The types of HIP and HSA among the arguments of calls. They are the real ones where ROCm's
 * headers are on the include path, and else stand-ins of the same size, so that a tool also builds
 * without ROCm. Define WAVETAP_NO_ROCM_HEADERS to get the stand-ins always. */
#pragma once

#include <stdint.h>

typedef struct wavetap_handle_t {
  uint64_t handle;
} wavetap_handle_t;
#define WAVETAP_WORDS(word, count) struct { word words[count]; }

#ifdef WAVETAP_NO_ROCM_HEADERS
#define WAVETAP_HAS_HEADER(name) 0
#else
#define WAVETAP_HAS_HEADER(name) __has_include(name)
#endif

#if WAVETAP_HAS_HEADER(<hip/hip_version.h>)
#include <hip/hip_version.h>
#if HIP_VERSION_MAJOR * 100 + HIP_VERSION_MINOR >= 603 && !defined(__HIP_PLATFORM_NVIDIA__)
#ifndef __HIP_PLATFORM_AMD__
#define __HIP_PLATFORM_AMD__
#endif
#include <hip/hip_runtime_api.h>
#define WAVETAP_HIP(real, stand_in) real
#define WAVETAP_HAS_HIP 1
#endif
#endif
#ifndef WAVETAP_HIP
#define WAVETAP_HIP(real, stand_in) stand_in
#endif

#if WAVETAP_HAS_HEADER(<hsa/hsa_ext_amd.h>)
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#define WAVETAP_HSA(real, stand_in) real
#define WAVETAP_HAS_HSA 1
#else
#define WAVETAP_HSA(real, stand_in) stand_in
#endif

#if WAVETAP_HAS_HEADER(<hsakmt/hsakmttypes.h>)
#include <hsakmt/hsakmttypes.h>
#define WAVETAP_KMT(real, stand_in) real
#else
#define WAVETAP_KMT(real, stand_in) stand_in
#endif
