// A program that starts a tool by force, after its first range, and tries what the interface refuses.

#include "tool.h"

#include <rocprofiler-sdk-roctx/roctx.h>
#include <semaphore.h>
#include <time.h>

#define MARKS ROCPROFILER_BUFFER_TRACING_MARKER_CORE_API

static rocprofiler_context_id_t context;
static rocprofiler_buffer_id_t buffer;
static sem_t may_deliver;
static uint64_t delivered, dropped, runtimes;

static void on_records(rocprofiler_context_id_t of, rocprofiler_buffer_id_t from,
                       rocprofiler_record_header_t **headers, size_t count, void *unused, uint64_t drops) {
    sem_wait(&may_deliver), sem_post(&may_deliver);
    delivered += count, dropped = drops;
}

static void on_runtime(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *own, void *unused) {
    runtimes += record.operation == ROCPROFILER_RUNTIME_INITIALIZATION_MARKER;
}

static int state(rocprofiler_status_t (*ask)(int *)) {
    int answer;
    OK(ask(&answer));
    return answer;
}

static int initialize(rocprofiler_client_finalize_t end, void *id) {
    CHECK(state(rocprofiler_is_initialized) == -1);
    context = new_context();
    GIVES(ERROR_CONTEXT_ID_NOT_ZERO, rocprofiler_create_context(&context));
    GIVES(ERROR_INVALID_ARGUMENT, rocprofiler_create_context(NULL));
    OK(rocprofiler_create_buffer(context, 4096, 2048, ROCPROFILER_BUFFER_POLICY_DISCARD, on_records, NULL, &buffer));
    GIVES(ERROR_THREAD_NOT_FOUND, rocprofiler_assign_callback_thread(buffer, (rocprofiler_callback_thread_t){99}));

    rocprofiler_tracing_operation_t unknown = 999;
    GIVES(ERROR_OPERATION_NOT_FOUND, rocprofiler_configure_buffer_tracing_service(context, MARKS, &unknown, 1, buffer));
    GIVES(ERROR_KIND_NOT_FOUND, rocprofiler_configure_buffer_tracing_service(context, 999, NULL, 0, buffer));
    GIVES(ERROR_BUFFER_NOT_FOUND, rocprofiler_configure_buffer_tracing_service(context, MARKS, NULL, 0, (rocprofiler_buffer_id_t){99}));
    OK(rocprofiler_configure_buffer_tracing_service(context, MARKS, NULL, 0, buffer));
    GIVES(ERROR_SERVICE_ALREADY_CONFIGURED, rocprofiler_configure_buffer_tracing_service(context, MARKS, NULL, 0, buffer));
    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_RUNTIME_INITIALIZATION, NULL, 0, on_runtime, NULL));

    rocprofiler_agent_id_t agent = {999};
    GIVES(ERROR_NOT_AVAILABLE, rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_OMPT, NULL, 0, buffer));
    GIVES(ERROR_NOT_AVAILABLE, rocprofiler_configure_pc_sampling_service(context, agent, 1, 1, 1, buffer, 0));
    GIVES(ERROR_NOT_AVAILABLE, rocprofiler_query_pc_sampling_agent_configurations(agent, NULL, NULL));
    GIVES(ERROR_AGENT_NOT_FOUND, rocprofiler_create_counter_config(agent, NULL, 0, &(rocprofiler_counter_config_id_t){0}));
    OK(rocprofiler_start_context(context));
    return 0;
}

static void finalize(void *id) {
    CHECK(state(rocprofiler_is_finalized) == -1);
    OK(rocprofiler_destroy_buffer(buffer));
    GIVES(ERROR_BUFFER_NOT_FOUND, rocprofiler_flush_buffer(buffer));
    puts("finalized");
}

static CONFIGURE(configure, initialize, finalize)

static void contexts(void) {
    int answer;
    GIVES(ERROR_CONFIGURATION_LOCKED, rocprofiler_create_context(&(rocprofiler_context_id_t){0}));
    GIVES(ERROR_CONFIGURATION_LOCKED, rocprofiler_configure_buffer_tracing_service(context, MARKS + 1, NULL, 0, buffer));
    OK(rocprofiler_start_context(context));
    OK(rocprofiler_context_is_active(context, &answer));
    CHECK(answer == 1);
    OK(rocprofiler_stop_context(context));
    GIVES(ERROR_CONTEXT_NOT_FOUND, rocprofiler_stop_context(context));
    OK(rocprofiler_context_is_active(context, &answer));
    CHECK(answer == 0);
    GIVES(ERROR_CONTEXT_NOT_FOUND, rocprofiler_context_is_valid((rocprofiler_context_id_t){99}, &answer));
    roctxMark("unseen");
    OK(rocprofiler_start_context(context));
}

static void external_ids(void) {
    rocprofiler_thread_id_t thread;
    rocprofiler_user_data_t id;
    OK(rocprofiler_get_thread_id(&thread));
    CHECK(thread == gettid());
    for (uint64_t value = 1; value <= 2; value++)
        OK(rocprofiler_push_external_correlation_id(context, thread, (rocprofiler_user_data_t){value}));
    for (int value = 2; value >= 0; value--) {
        OK(rocprofiler_pop_external_correlation_id(context, thread, &id));
        CHECK(id.value == value);
    }
}

// The callback is held up meanwhile, and the program must not be.
static void discarding(void) {
    for (int index = 0; index < 1000; index++) roctxMark("many");
    sem_post(&may_deliver);
    OK(rocprofiler_flush_buffer(buffer));
    roctxMark("last");
    OK(rocprofiler_flush_buffer(buffer));
    CHECK(dropped > 800 && delivered + dropped == 1001);
}

static int count_named(rocprofiler_buffer_tracing_kind_t kind, rocprofiler_tracing_operation_t operation, void *count) {
    const char *name;
    uint64_t length;
    OK(rocprofiler_query_buffer_tracing_kind_operation_name(kind, operation, &name, &length));
    CHECK(length && length == strlen(name));
    return ++*(int *)count, 0;
}

static int print_kind(rocprofiler_buffer_tracing_kind_t kind, void *unused) {
    const char *name;
    int count = 0;
    OK(rocprofiler_query_buffer_tracing_kind_name(kind, &name, NULL));
    OK(rocprofiler_iterate_buffer_tracing_kind_operations(kind, count_named, &count));
    printf("%s has %d\n", name, count);
    return 0;
}

int main(void) {
    sem_init(&may_deliver, 0, 0);
    roctxRangePush("before the tool"), roctxRangePop();
    CHECK(state(rocprofiler_is_initialized) == 0);
    OK(rocprofiler_force_configure(configure));
    OK(rocprofiler_force_configure(configure));
    CHECK(state(rocprofiler_is_initialized) == 1 && state(rocprofiler_is_finalized) == 0 && runtimes == 1);
    contexts();
    external_ids();
    discarding();
    OK(rocprofiler_iterate_buffer_tracing_kinds(print_kind, NULL));

    struct timespec boot;
    rocprofiler_timestamp_t before = now();
    clock_gettime(CLOCK_BOOTTIME, &boot);
    uint64_t ns = boot.tv_sec * 1000000000ull + boot.tv_nsec;
    CHECK(before < ns + 1000000 && ns < now() + 1000000);
    puts(rocprofiler_get_status_string(ROCPROFILER_STATUS_ERROR_BUFFER_BUSY));
}
