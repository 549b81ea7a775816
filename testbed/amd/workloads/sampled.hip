// Has a tool sample the device after 10 work-groups, and again after 300 more.

#include "workload.h"

#include <dlfcn.h>

__global__ void empty() {}

int main() {
    // ROCr uploads code with a kernel of its own, which a sample of the device would count.
    empty<<<1, 64>>>();
    CHECK(hipDeviceSynchronize());
    auto sample = (void (*)(uint64_t))dlsym(dlopen(getenv("ROCP_TOOL_LIBRARIES"), RTLD_LAZY), "sample");
    sample(0);
    for (int tag = 1; tag <= 2; tag++) {
        empty<<<tag == 1 ? 10 : 300, 64>>>();
        CHECK(hipDeviceSynchronize());
        sample(tag);
    }
}
