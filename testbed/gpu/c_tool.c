// A tool of ROCprofiler-SDK that prints a line for each agent, kernel and copy, and for each
// kernel's value of the counter in C_TOOL_COUNTER. It knows no vendor.

#include <inttypes.h>
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "c_tool.c:%d: %s\n", __LINE__, #condition), abort()))
#define OK(call) CHECK((call) == ROCPROFILER_STATUS_SUCCESS)

enum { MOST = 4096 };

static rocprofiler_buffer_id_t buffer;
static rocprofiler_timestamp_t began;
// By their ids.
static const char *kernels[MOST], *sides[MOST];
static rocprofiler_counter_config_id_t configs[MOST];

static void on_symbol(rocprofiler_callback_tracing_record_t record, rocprofiler_user_data_t *own, void *unused) {
  rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t *symbol = record.payload;
  CHECK(symbol->kernel_id < MOST);
  kernels[symbol->kernel_id] = symbol->kernel_name;
}

static void list_agents(void);

// An agent is listed once its runtime is up, which may be after the tool has started.
static const char *side_of(rocprofiler_agent_id_t agent) {
  if (!sides[agent.handle]) list_agents();
  CHECK(sides[agent.handle]);
  return sides[agent.handle];
}

static const char *name_of(rocprofiler_kernel_dispatch_info_t dispatch) {
  CHECK(kernels[dispatch.kernel_id] && !strcmp(side_of(dispatch.agent_id), "gpu"));
  return kernels[dispatch.kernel_id];
}

static void check_times(rocprofiler_timestamp_t start, rocprofiler_timestamp_t end) {
  rocprofiler_timestamp_t now;
  OK(rocprofiler_get_timestamp(&now));
  // A device's clock may be a little ahead.
  CHECK(began <= start && start <= end && end <= now + 10000000);
}

static void on_records(rocprofiler_context_id_t context, rocprofiler_buffer_id_t from,
                       rocprofiler_record_header_t **headers, size_t count, void *unused, uint64_t dropped) {
  CHECK(!dropped);
  for (size_t index = 0; index < count; index++) {
    if (headers[index]->kind == ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH) {
      rocprofiler_buffer_tracing_kernel_dispatch_record_t *it = headers[index]->payload;
      check_times(it->start_timestamp, it->end_timestamp);
      printf("kernel %s %u/%u\n", name_of(it->dispatch_info), it->dispatch_info.grid_size.x,
             it->dispatch_info.workgroup_size.x);
    } else {
      rocprofiler_buffer_tracing_memory_copy_record_t *it = headers[index]->payload;
      check_times(it->start_timestamp, it->end_timestamp);
      printf("copy %s>%s %" PRIu64 "\n", side_of(it->src_agent_id), side_of(it->dst_agent_id), it->bytes);
    }
  }
}

static void choose(rocprofiler_dispatch_counting_service_data_t data, rocprofiler_counter_config_id_t *config,
                   rocprofiler_user_data_t *own, void *unused) {
  side_of(data.dispatch_info.agent_id);
  *config = configs[data.dispatch_info.agent_id.handle];
  own->value = data.dispatch_info.dispatch_id;
}

static void on_values(rocprofiler_dispatch_counting_service_data_t data, rocprofiler_counter_record_t *records,
                      size_t count, rocprofiler_user_data_t own, void *unused) {
  double sum = 0;
  for (size_t index = 0; index < count; index++) {
    CHECK(records[index].dispatch_id == own.value);
    sum += records[index].counter_value;
  }
  printf("counted %s %u %.0f\n", name_of(data.dispatch_info), data.dispatch_info.grid_size.x, sum);
}

static rocprofiler_status_t on_counters(rocprofiler_agent_id_t agent, rocprofiler_counter_id_t *counters,
                                        size_t count, void *wanted) {
  for (size_t index = 0; index < count; index++) {
    rocprofiler_counter_info_v0_t info;
    OK(rocprofiler_query_counter_info(counters[index], ROCPROFILER_COUNTER_INFO_VERSION_0, &info));
    if (!strcmp(info.name, wanted))
      return rocprofiler_create_counter_config(agent, &counters[index], 1, &configs[agent.handle]);
  }
  return ROCPROFILER_STATUS_ERROR_COUNTER_NOT_FOUND;
}

static rocprofiler_status_t on_agents(rocprofiler_agent_version_t version, const void **agents, size_t count, void *counter) {
  for (size_t index = 0; index < count; index++) {
    const rocprofiler_agent_v0_t *agent = agents[index];
    if (sides[agent->id.handle]) continue;
    int is_gpu = agent->type == ROCPROFILER_AGENT_TYPE_GPU;
    printf("agent %s\n", sides[agent->id.handle] = is_gpu ? "gpu" : "cpu");
    if (!is_gpu || !counter) continue;
    rocprofiler_status_t status = rocprofiler_iterate_agent_supported_counters(agent->id, on_counters, counter);
    if (status) printf("uncounted %s\n", rocprofiler_get_status_name(status));
  }
  return ROCPROFILER_STATUS_SUCCESS;
}

static void list_agents(void) {
  OK(rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_0, on_agents, sizeof(rocprofiler_agent_v0_t),
                                        getenv("C_TOOL_COUNTER")));
}

static int initialize(rocprofiler_client_finalize_t end, void *unused) {
  char *counter = getenv("C_TOOL_COUNTER");
  rocprofiler_context_id_t context = {0};
  rocprofiler_tracing_operation_t symbols = ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER;
  OK(rocprofiler_get_timestamp(&began));
  list_agents();
  OK(rocprofiler_create_context(&context));
  OK(rocprofiler_create_buffer(context, 8192, 4096, ROCPROFILER_BUFFER_POLICY_LOSSLESS, on_records, NULL, &buffer));
  OK(rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT, &symbols, 1, on_symbol, NULL));
  OK(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH, NULL, 0, buffer));
  OK(rocprofiler_configure_buffer_tracing_service(context, ROCPROFILER_BUFFER_TRACING_MEMORY_COPY, NULL, 0, buffer));
  if (counter) OK(rocprofiler_configure_callback_dispatch_counting_service(context, choose, NULL, on_values, NULL));
  OK(rocprofiler_start_context(context));
  return 0;
}

static void finalize(void *unused) { OK(rocprofiler_flush_buffer(buffer)); }

rocprofiler_tool_configure_result_t *rocprofiler_configure(uint32_t version, const char *text, uint32_t priority,
                                                           rocprofiler_client_id_t *id) {
  static rocprofiler_tool_configure_result_t result = {sizeof result, initialize, finalize, NULL};
  return &result;
}
