// Reads the counter in COUNTER, and one of its own that doubles the sum of that, into a buffer. With
// SAMPLE it reads the whole device instead, whenever the program says so.

#include "tool.h"

static rocprofiler_context_id_t context;
static rocprofiler_buffer_id_t buffer;
static rocprofiler_agent_id_t gpu;
static rocprofiler_counter_id_t measured, doubled;
static rocprofiler_counter_config_id_t config;
static rocprofiler_counter_info_v1_t info;
static size_t instances;

static void print_value(rocprofiler_counter_record_t record) {
    rocprofiler_counter_id_t counter;
    OK(rocprofiler_query_record_counter_id(record.id, &counter));
    CHECK(record.agent_id.handle == gpu.handle);
    CHECK(counter.handle == measured.handle || counter.handle == doubled.handle);
    flockfile(stdout);
    printf("%" PRIu64 " %s", record.user_data.value, counter.handle == doubled.handle ? "doubled" : info.name);
    for (size_t axis = 0, at; counter.handle == measured.handle && axis < info.dimensions_count; axis++) {
        OK(rocprofiler_query_record_dimension_position(record.id, info.dimensions[axis]->id, &at));
        printf("[%zu]", at);
    }
    printf(" %.0f\n", record.counter_value);
    funlockfile(stdout);
}

static void on_records(rocprofiler_context_id_t of, rocprofiler_buffer_id_t from,
                       rocprofiler_record_header_t **headers, size_t count, void *unused, uint64_t dropped) {
    static uint64_t dispatch, due;
    for (size_t index = 0; index < count; index++) {
        CHECK(headers[index]->category == ROCPROFILER_BUFFER_CATEGORY_COUNTERS);
        if (headers[index]->kind == ROCPROFILER_COUNTER_RECORD_VALUE) {
            rocprofiler_counter_record_t *value = headers[index]->payload;
            CHECK(due-- && value->dispatch_id == dispatch);
            print_value(*value);
        } else {
            rocprofiler_dispatch_counting_service_record_t *header = headers[index]->payload;
            CHECK(!due && header->num_records == instances + 1 && header->start_timestamp < header->end_timestamp);
            dispatch = header->dispatch_info.dispatch_id, due = header->num_records;
        }
    }
}

// Every other kernel, with its number of work-groups as the tool's own value.
static void choose(rocprofiler_dispatch_counting_service_data_t data, rocprofiler_counter_config_id_t *chosen,
                   rocprofiler_user_data_t *own, void *unused) {
    static int seen;
    if (seen++ % 2 == 0) *chosen = config;
    own->value = data.dispatch_info.grid_size.x / data.dispatch_info.workgroup_size.x;
}

static void choose_for_device(rocprofiler_context_id_t of, rocprofiler_agent_id_t agent,
                              rocprofiler_device_counting_agent_cb_t set, void *unused) {
    OK(set(of, config));
}

// For the program to call.
void sample(uint64_t tag) {
    rocprofiler_user_data_t own = {tag};
    rocprofiler_counter_record_t records[instances + 1];
    size_t room = 1;
    if (tag == 0) {
        GIVES(ERROR_CONTEXT_NOT_STARTED, rocprofiler_sample_device_counting_service(context, own, 0, records, &room));
        OK(rocprofiler_start_context(context));
        return;
    }
    GIVES(ERROR_OUT_OF_RESOURCES, rocprofiler_sample_device_counting_service(context, own, 0, records, &room));
    CHECK(room == instances + 1);
    OK(rocprofiler_sample_device_counting_service(context, own, 0, records, &room));
    for (size_t index = 0; index < room; index++) print_value(records[index]);
}

static rocprofiler_status_t on_agents(rocprofiler_agent_version_t version, const void **agents, size_t count, void *unused) {
    const rocprofiler_agent_v0_t *last = agents[count - 1];
    printf("%s with %u units on node %u\n", last->name, last->cu_count, last->node_id);
    gpu = last->id;
    return ROCPROFILER_STATUS_SUCCESS;
}

static rocprofiler_status_t on_counters(rocprofiler_agent_id_t agent, rocprofiler_counter_id_t *all, size_t count, void *name) {
    for (size_t index = 0; index < count; index++) {
        rocprofiler_counter_info_v0_t plain;
        OK(rocprofiler_query_counter_info(all[index], ROCPROFILER_COUNTER_INFO_VERSION_0, &plain));
        if (!strcmp(plain.name, name)) measured = all[index];
    }
    return ROCPROFILER_STATUS_SUCCESS;
}

static rocprofiler_status_t on_dimensions(rocprofiler_counter_id_t id, const rocprofiler_counter_record_dimension_info_t *all,
                                          size_t count, void *unused) {
    for (size_t axis = 0; axis < count; axis++) printf("axis %zu %s %zu\n", axis, all[axis].name, all[axis].instance_size);
    return ROCPROFILER_STATUS_SUCCESS;
}

static rocprofiler_status_t define(const char *name, const char *expression) {
    return rocprofiler_create_counter(name, strlen(name), expression, strlen(expression), "", 0, gpu, &doubled);
}

static int initialize(rocprofiler_client_finalize_t end, void *id) {
    char *name = getenv("COUNTER"), expression[100];
    // A counter of the tool's own definition, for event 18 of the block.
    const char yaml[] = "rocprofiler-sdk: {counters-schema-version: 1, counters: [{name: OWN, description: d, "
                        "definitions: [{architectures: [gfx942], block: TCC, event: 18}]}]}";
    GIVES(ERROR_INVALID_ARGUMENT, rocprofiler_load_counter_definition(yaml, 20, ROCPROFILER_COUNTER_FLAG_APPEND_DEFINITION));
    if (!strcmp(name, "OWN")) OK(rocprofiler_load_counter_definition(yaml, sizeof yaml, ROCPROFILER_COUNTER_FLAG_APPEND_DEFINITION));
    OK(rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_0, on_agents, sizeof(rocprofiler_agent_v0_t), NULL));
    OK(rocprofiler_iterate_agent_supported_counters(gpu, on_counters, name));
    OK(rocprofiler_query_counter_info(measured, ROCPROFILER_COUNTER_INFO_VERSION_1, &info));
    OK(rocprofiler_query_counter_instance_count(gpu, measured, &instances));
    OK(rocprofiler_iterate_counter_dimensions(measured, on_dimensions, NULL));
    CHECK(info.dimensions_instances_count == instances && !info.is_derived);

    snprintf(expression, sizeof expression, "2 * reduce(%s, sum)", name);
    GIVES(ERROR_AST_GENERATION_FAILED, define("doubled", "2 *"));
    OK(define("doubled", expression));
    GIVES(ERROR_INVALID_ARGUMENT, define("doubled", expression));
    // The second call extends the config, and drops the duplicate.
    OK(rocprofiler_create_counter_config(gpu, &measured, 1, &config));
    rocprofiler_counter_config_id_t first = config;
    OK(rocprofiler_create_counter_config(gpu, (rocprofiler_counter_id_t[]){doubled, measured}, 2, &config));
    OK(rocprofiler_destroy_counter_config(first));
    GIVES(ERROR_CONFIG_NOT_FOUND, rocprofiler_destroy_counter_config(first));

    context = new_context();
    OK(rocprofiler_create_buffer(context, 4096, 4096, ROCPROFILER_BUFFER_POLICY_LOSSLESS, on_records, NULL, &buffer));
    if (getenv("SAMPLE")) {
        OK(rocprofiler_configure_device_counting_service(context, (rocprofiler_buffer_id_t){0}, gpu, choose_for_device, NULL));
        GIVES(ERROR_AGENT_DISPATCH_CONFLICT, rocprofiler_configure_buffer_dispatch_counting_service(context, buffer, choose, NULL));
    } else {
        OK(rocprofiler_configure_buffer_dispatch_counting_service(context, buffer, choose, NULL));
        OK(rocprofiler_start_context(context));
    }
    return 0;
}

static void finalize(void *id) { OK(rocprofiler_flush_buffer(buffer)); }

CONFIGURE(rocprofiler_configure, initialize, finalize)
