// Prints the agents, with no runtime up.

#include "tool.h"

static rocprofiler_status_t print(rocprofiler_agent_version_t version, const void **agents, size_t count, void *unused) {
    for (size_t index = 0; index < count; index++) {
        const rocprofiler_agent_v0_t *it = agents[index];
        CHECK(it->size == sizeof *it && it->logical_node_id == index);
        if (it->type == ROCPROFILER_AGENT_TYPE_CPU) printf("cpu %u\n", it->node_id);
        else printf("gpu %d %s units=%u wave=%u group=%u hip=%u\n", it->logical_node_type_id, it->name, it->cu_count,
                    it->wave_front_size, it->workgroup_max_dim.x, it->runtime_visibility.hip);
    }
    return ROCPROFILER_STATUS_SUCCESS;
}

int main(void) {
    size_t bytes = sizeof(rocprofiler_agent_v0_t);
    GIVES(ERROR_INCOMPATIBLE_ABI, rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_0, print, bytes + 8, NULL));
    OK(rocprofiler_query_available_agents(ROCPROFILER_AGENT_INFO_VERSION_0, print, bytes, NULL));
}
