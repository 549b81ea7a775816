// Puts functions of its own into the tables of HSA and HIP.

#include "tool.h"

// A table's first function follows its size, or in HSA its version of 16 bytes. HSA's root table
// begins with the core one.
enum {
    FREEZE = 2 + ROCPROFILER_HSA_CORE_API_ID_hsa_executable_freeze,
    DEVICE_COUNT = 1 + ROCPROFILER_HIP_RUNTIME_API_ID_hipGetDeviceCount,
};

static int (*real_freeze)(uint64_t, const char *), (*real_count)(int *);

static int freeze(uint64_t executable, const char *options) {
    puts("freeze");
    return real_freeze(executable, options);
}

static int count_devices(int *count) {
    int status = real_count(count);
    printf("%d devices\n", *count);
    return status;
}

static void on_table(rocprofiler_intercept_table_t which, uint64_t version, uint64_t instance, void **tables,
                     uint64_t count, void *unused) {
    const char *name;
    OK(rocprofiler_query_intercept_table_name(which, &name, NULL));
    printf("table %s %" PRIu64 " %" PRIu64 "\n", name, version, instance);
    void **table = tables[0], **core = table[2];
    if (which == ROCPROFILER_HSA_TABLE) real_freeze = core[FREEZE], core[FREEZE] = freeze;
    else real_count = table[DEVICE_COUNT], table[DEVICE_COUNT] = count_devices;
}

static int initialize(rocprofiler_client_finalize_t end, void *id) {
    OK(rocprofiler_at_intercept_table_registration(on_table, ROCPROFILER_HSA_TABLE | ROCPROFILER_HIP_RUNTIME_TABLE, NULL));
    return 0;
}

CONFIGURE(rocprofiler_configure, initialize, NULL)
