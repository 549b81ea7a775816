// Compiles and succeeds only if the headers pass the checks that a test makes from the tables.

#include <assert.h>
#include <rocprofiler-sdk/intercept_table.h>
#include <rocprofiler-sdk/rocprofiler.h>
#include <string.h>

#if defined(WITH_ROCM) != (defined(WAVETAP_HAS_HIP) && defined(WAVETAP_HAS_HSA))
#error "the headers must use ROCm's types where they can"
#endif

#ifdef __cplusplus
#include <rocprofiler-sdk/cxx/hash.hpp>
#include <rocprofiler-sdk/cxx/name_info.hpp>
#include <unordered_set>
#endif

#define SAME(ours, due) static_assert((ours) == (due), #ours)
#define FIELD(type, field, offset, size) SAME(offsetof(type, field), offset); SAME(sizeof(((type *)0)->field), size)
#define BITS(type, field, first, width)                                                           \
    {                                                                                             \
        static type it;                                                                           \
        memset(&it, 0, sizeof it), it.field--;                                                    \
        for (long bit = 0; bit < 8 * (long)sizeof it; bit++)                                      \
            assert((((unsigned char *)&it)[bit / 8] >> bit % 8 & 1) == (bit >= first && bit < first + width)); \
    }

int main(void) {
#include "checks.h"
#ifdef __cplusplus
    auto names = rocprofiler::sdk::get_buffer_tracing_names();
    assert(names.at(ROCPROFILER_BUFFER_TRACING_HIP_RUNTIME_API, ROCPROFILER_HIP_RUNTIME_API_ID_hipFree) == "hipFree");
    assert(std::unordered_set<rocprofiler_agent_id_t>({{1}, {2}, {1}}).size() == 2);
#endif
}
