// Callback tracing of every kind, with names and arguments, and external ids from the stack.

#include "tool.h"

#define KIND(name) ROCPROFILER_CALLBACK_TRACING_##name
#define PHASE(name) ROCPROFILER_CALLBACK_PHASE_##name
#define PAYLOAD(name) ((rocprofiler_callback_tracing_##name##_data_t *)record.payload)

enum { MOST = 4096 };

static rocprofiler_context_id_t context;
// By their ids.
static const char *kernels[MOST];
static uint64_t launch_of_dispatch[MOST], queue_of_dispatch[MOST];

static int print_argument(rocprofiler_callback_tracing_kind_t kind, rocprofiler_tracing_operation_t operation,
                          uint32_t index, const void *const address, int32_t indirections, const char *type,
                          const char *name, const char *value, int32_t followed, void *line) {
    fprintf(line, " %s=%s", name, strncmp(value, "0x", 2) ? value : type);
    return 0;
}

static void describe(rocprofiler_callback_tracing_record_t record, FILE *line) {
    rocprofiler_kernel_dispatch_info_t *dispatch;
    switch (record.kind) {
    case KIND(RUNTIME_INITIALIZATION):
        fprintf(line, " instance=%" PRIu64, PAYLOAD(runtime_initialization)->instance);
        break;
    case KIND(CODE_OBJECT):
        if (record.operation == ROCPROFILER_CODE_OBJECT_LOAD) {
            CHECK(PAYLOAD(code_object_load)->load_size && strstr(PAYLOAD(code_object_load)->uri, "://"));
        } else {
            rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t *symbol = record.payload;
            CHECK(symbol->kernel_id < MOST && symbol->kernel_object && symbol->arch_vgpr_count && symbol->sgpr_count);
            kernels[symbol->kernel_id] = record.phase == PHASE(LOAD) ? symbol->kernel_name : NULL;
            fprintf(line, " %s group=%u", symbol->kernel_name, symbol->group_segment_size);
        }
        break;
    case KIND(KERNEL_DISPATCH):
        dispatch = &PAYLOAD(kernel_dispatch)->dispatch_info;
        CHECK(dispatch->dispatch_id < MOST && kernels[dispatch->kernel_id]);
        if (record.phase == PHASE(ENTER)) {
            launch_of_dispatch[dispatch->dispatch_id] = record.correlation_id.internal;
            queue_of_dispatch[dispatch->dispatch_id] = dispatch->queue_id.handle;
        }
        CHECK(dispatch->queue_id.handle && queue_of_dispatch[dispatch->dispatch_id] == dispatch->queue_id.handle);
        CHECK(launch_of_dispatch[dispatch->dispatch_id] == record.correlation_id.internal);
        if (record.phase == PHASE(NONE))
            CHECK(PAYLOAD(kernel_dispatch)->start_timestamp < PAYLOAD(kernel_dispatch)->end_timestamp);
        fprintf(line, " %s", kernels[dispatch->kernel_id]);
        break;
    case KIND(MEMORY_COPY):
        fprintf(line, " %" PRIu64, PAYLOAD(memory_copy)->bytes);
        break;
    case KIND(MEMORY_ALLOCATION):
        fprintf(line, " %" PRIu64, PAYLOAD(memory_allocation)->allocation_size);
        break;
    case KIND(SCRATCH_MEMORY):
        CHECK(PAYLOAD(scratch_memory)->agent_id.handle);
        break;
    case KIND(HIP_STREAM):
        fprintf(line, " %" PRIu64, PAYLOAD(hip_stream)->stream_id.handle);
        break;
    default:
        OK(rocprofiler_iterate_callback_tracing_kind_operation_args(record, print_argument, record.phase == PHASE(EXIT), line));
    }
}

// Within a range, the external id is the length of its name.
static void follow_ranges(rocprofiler_callback_tracing_record_t record) {
    if (record.kind != KIND(MARKER_CORE_API) || record.phase != PHASE(EXIT)) return;
    if (record.operation == ROCPROFILER_MARKER_CORE_API_ID_roctxRangePushA) {
        rocprofiler_user_data_t id = {strlen(PAYLOAD(marker_api)->args.roctxRangePushA.message)};
        OK(rocprofiler_push_external_correlation_id(context, record.thread_id, id));
    } else if (record.operation == ROCPROFILER_MARKER_CORE_API_ID_roctxRangePop) {
        OK(rocprofiler_pop_external_correlation_id(context, record.thread_id, NULL));
    }
}

static void on_event(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *own, void *given) {
    CHECK(given == &context && record.context_id.handle == context.handle);
    if (record.phase == PHASE(ENTER)) own->value = ~record.correlation_id.internal;
    if (record.phase == PHASE(EXIT)) CHECK(own->value == ~record.correlation_id.internal);

    const char *name;
    char text[2048];
    OK(rocprofiler_query_callback_tracing_kind_operation_name(record.kind, record.operation, &name, NULL));
    FILE *line = fmemopen(text, sizeof text, "w");
    describe(record, line);
    fputc(0, line), fclose(line);
    printf("%c%s%s #%" PRIu64 "\n", "=><"[record.phase], name, text, record.correlation_id.external.value);
    follow_ranges(record);
}

static int trace(rocprofiler_callback_tracing_kind_t kind, void *unused) {
    rocprofiler_tracing_operation_t of_hsa = ROCPROFILER_HSA_CORE_API_ID_hsa_executable_freeze;
    size_t count = kind == KIND(HSA_CORE_API);
    if (kind != KIND(NONE) && kind != KIND(OMPT) && kind != KIND(HSA_AMD_EXT_API))
        OK(rocprofiler_configure_callback_tracing_service(context, kind, &of_hsa, count, on_event, &context));
    return 0;
}

static int initialize(rocprofiler_client_finalize_t end, void *id) {
    context = new_context();
    OK(rocprofiler_iterate_callback_tracing_kinds(trace, NULL));
    OK(rocprofiler_start_context(context));
    return 0;
}

CONFIGURE(rocprofiler_configure, initialize, NULL)
