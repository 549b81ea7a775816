// What the tools share. Each checks what must always hold, and prints the rest for its test.
#pragma once

#define _GNU_SOURCE
#include <inttypes.h>
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))
#define GIVES(status, call)                                                                       \
    do {                                                                                          \
        rocprofiler_status_t got = (call);                                                        \
        if (got == ROCPROFILER_STATUS_##status) break;                                            \
        fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, rocprofiler_get_status_name(got));     \
        abort();                                                                                  \
    } while (0)
#define OK(call) GIVES(SUCCESS, call)

#define CONFIGURE(name, initialize, finalize)                                                     \
    rocprofiler_tool_configure_result_t *name(uint32_t version, const char *text, uint32_t priority, \
                                              rocprofiler_client_id_t *id) {                      \
        static rocprofiler_tool_configure_result_t result = {sizeof result, initialize, finalize}; \
        result.tool_data = id;                                                                    \
        return &result;                                                                           \
    }

static inline rocprofiler_context_id_t new_context(void) {
    rocprofiler_context_id_t context = {0};
    OK(rocprofiler_create_context(&context));
    return context;
}

static inline rocprofiler_timestamp_t now(void) {
    rocprofiler_timestamp_t time;
    OK(rocprofiler_get_timestamp(&time));
    return time;
}
