// Prints its start, the marks that it sees and its end, under NAME. It ends early at a mark of that
// name, and opts out as `declines`. With PROGRAM it also makes the marks in its arguments, and
// at `fork` a child makes the rest too.

#include "tool.h"

#include <rocprofiler-sdk-roctx/roctx.h>
#include <sys/wait.h>

static rocprofiler_client_finalize_t end_early;
static rocprofiler_client_id_t *client;

static void on_mark(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *own, void *unused) {
    if (record.phase != ROCPROFILER_CALLBACK_PHASE_EXIT) return;
    const char *message = ((rocprofiler_callback_tracing_marker_api_data_t *)record.payload)->args.roctxMarkA.message;
    printf(NAME " sees %s\n", message);
    if (!strcmp(message, NAME)) end_early(*client);
}

static int initialize(rocprofiler_client_finalize_t end, void *id) {
    rocprofiler_context_id_t context = new_context();
    rocprofiler_tracing_operation_t mark = ROCPROFILER_MARKER_CORE_API_ID_roctxMarkA;
    OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API, &mark, 1, on_mark, NULL));
    OK(rocprofiler_start_context(context));
    end_early = end, client = id;
    puts(NAME " starts");
    return 0;
}

static void finalize(void *id) { puts(NAME " ends"); }

static CONFIGURE(accept, initialize, finalize)

rocprofiler_tool_configure_result_t *rocprofiler_configure(uint32_t version, const char *text, uint32_t priority,
                                                           rocprofiler_client_id_t *id) {
    CHECK(version == ROCPROFILER_VERSION && !strcmp(text, ROCPROFILER_VERSION_STRING));
    printf(NAME " is number %u\n", priority);
    return strcmp(NAME, "declines") ? accept(version, text, priority, id) : NULL;
}

#ifdef PROGRAM
int main(int count, char **marks) {
    for (int index = 1; index < count; index++) {
        if (strcmp(marks[index], "fork")) roctxMark(marks[index]);
        else if (!fflush(stdout) && fork()) wait(NULL);
    }
}
#endif
