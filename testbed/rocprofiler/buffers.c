// Buffer tracing on a thread of its own, with requested external ids and the retirement of ids.

#include "tool.h"

#define KIND(name) ROCPROFILER_BUFFER_TRACING_##name
#define RECORD(name) ((rocprofiler_buffer_tracing_##name##_record_t *)header.payload)

enum { MOST = 1 << 16, EXTERNAL_BASE = 1000000 };

static rocprofiler_buffer_id_t buffer;
static int threads_begun, threads_made;
// By internal id.
static struct { const char *name; rocprofiler_timestamp_t start; int is_retired, events; } calls[MOST];

static int print_argument(rocprofiler_buffer_tracing_kind_t kind, rocprofiler_tracing_operation_t operation,
                          uint32_t index, const void *const address, int32_t indirections, const char *type,
                          const char *name, const char *value, void *unused) {
    printf(" %s=%s", name, strncmp(value, "0x", 2) ? value : type);
    return 0;
}

static void on_record(rocprofiler_record_header_t header) {
    CHECK(header.hash == rocprofiler_record_header_compute_hash(ROCPROFILER_BUFFER_CATEGORY_TRACING, header.kind));
    if (header.kind == KIND(CORRELATION_ID_RETIREMENT)) {
        uint64_t id = RECORD(correlation_id_retirement)->internal_correlation_id;
        CHECK(id < MOST && !calls[id].is_retired++);
        if (calls[id].events) printf("retired %s with %d\n", calls[id].name, calls[id].events);
        return;
    }
    // All other records begin alike.
    rocprofiler_buffer_tracing_hip_api_record_t *any = header.payload;
    uint64_t id = any->correlation_id.internal;
    const char *name;
    CHECK(any->kind == header.kind && id < MOST && !calls[id].is_retired);
    OK(rocprofiler_query_buffer_tracing_kind_operation_name(any->kind, any->operation, &name, NULL));
    flockfile(stdout);
    printf("%s", name);
    switch (header.kind) {
    case KIND(HIP_RUNTIME_API):
        CHECK(any->size == sizeof *any && any->thread_id == getpid());
        CHECK(any->start_timestamp < any->end_timestamp && any->end_timestamp < now());
        calls[id].name = name, calls[id].start = any->start_timestamp;
        break;
    case KIND(MARKER_CORE_RANGE_API):
        calls[id].name = name, calls[id].events++;
        break;
    case KIND(HIP_RUNTIME_API_EXT):
        OK(rocprofiler_iterate_buffer_tracing_record_args(header, print_argument, NULL));
        break;
    case KIND(KERNEL_DISPATCH):
        CHECK(RECORD(kernel_dispatch)->start_timestamp > calls[id].start);
        CHECK(RECORD(kernel_dispatch)->correlation_id.external.value == EXTERNAL_BASE + id);
        calls[id].events++;
        break;
    case KIND(MEMORY_COPY):
        CHECK(RECORD(memory_copy)->correlation_id.external.value == 0);
        printf(" %" PRIu64, RECORD(memory_copy)->bytes);
        break;
    case KIND(MEMORY_ALLOCATION):
        printf(" %" PRIu64, RECORD(memory_allocation)->allocation_size);
        break;
    }
    printf("\n");
    funlockfile(stdout);
}

static void on_records(rocprofiler_context_id_t context, rocprofiler_buffer_id_t from,
                       rocprofiler_record_header_t **headers, size_t count, void *given, uint64_t dropped) {
    CHECK(count && !dropped && given == &buffer && from.handle == buffer.handle && gettid() != getpid());
    for (size_t index = 0; index < count; index++) on_record(*headers[index]);
}

static int answer(rocprofiler_thread_id_t thread, rocprofiler_context_id_t context,
                  rocprofiler_external_correlation_id_request_kind_t kind, rocprofiler_tracing_operation_t operation,
                  uint64_t internal, rocprofiler_user_data_t *external, void *unused) {
    CHECK(kind == ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_KERNEL_DISPATCH && thread == gettid());
    external->value = EXTERNAL_BASE + internal;
    return 0;
}

static void before_thread(rocprofiler_runtime_library_t library, void *unused) { threads_begun++; }
static void after_thread(rocprofiler_runtime_library_t library, void *unused) { threads_made++; }

static int initialize(rocprofiler_client_finalize_t end, void *id) {
    rocprofiler_context_id_t context = new_context();
    rocprofiler_callback_thread_t thread;
    OK(rocprofiler_at_internal_thread_create(before_thread, after_thread, ROCPROFILER_LIBRARY, NULL));
    OK(rocprofiler_create_buffer(context, 4096, 2048, ROCPROFILER_BUFFER_POLICY_LOSSLESS, on_records, &buffer, &buffer));
    OK(rocprofiler_create_callback_thread(&thread));
    OK(rocprofiler_assign_callback_thread(buffer, thread));

    rocprofiler_buffer_tracing_kind_t kinds[] = {
        KIND(HIP_RUNTIME_API), KIND(MARKER_CORE_API), KIND(MARKER_CORE_RANGE_API), KIND(KERNEL_DISPATCH),
        KIND(MEMORY_COPY), KIND(MEMORY_ALLOCATION), KIND(RUNTIME_INITIALIZATION), KIND(CORRELATION_ID_RETIREMENT)};
    for (size_t index = 0; index < sizeof kinds / sizeof *kinds; index++)
        OK(rocprofiler_configure_buffer_tracing_service(context, kinds[index], NULL, 0, buffer));
    rocprofiler_tracing_operation_t look_up = ROCPROFILER_HIP_RUNTIME_API_ID_hipModuleGetFunction;
    OK(rocprofiler_configure_buffer_tracing_service(context, KIND(HIP_RUNTIME_API_EXT), &look_up, 1, buffer));

    rocprofiler_external_correlation_id_request_kind_t asked = ROCPROFILER_EXTERNAL_CORRELATION_REQUEST_KERNEL_DISPATCH;
    OK(rocprofiler_configure_external_correlation_id_request_service(context, &asked, 1, answer, NULL));
    OK(rocprofiler_start_context(context));
    return 0;
}

static void finalize(void *id) {
    OK(rocprofiler_flush_buffer(buffer));
    CHECK(threads_made && threads_made == threads_begun);
    puts("finalized");
}

CONFIGURE(rocprofiler_configure, initialize, finalize)
