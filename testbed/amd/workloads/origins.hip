// Captures graphs inside ranges, and asks for more memory than there is.
#include "workload.h"

__global__ void attend(float *data) {}
__global__ void project(float *data) {}
__global__ void forked(float *data) {}

static hipGraphExec_t end_capture(hipStream_t stream) {
    hipGraph_t graph;
    hipGraphExec_t executable;
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    CHECK(hipGraphDestroy(graph));
    return executable;
}

__attribute__((noinline)) void attention(hipStream_t stream, float *data) {
    Range range("attention");
    attend<<<1, 64, 0, stream>>>(data);
}

int main() {
    float *data;
    hipStream_t stream, side;
    hipEvent_t event;
    CHECK(hipMalloc((void **)&data, 4096));
    CHECK(hipStreamCreate(&stream));
    CHECK(hipStreamCreate(&side));
    CHECK(hipEventCreate(&event));

    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    attention(stream, data);
    {
        Range range("clear");
        CHECK(hipMemsetAsync(data, 0, 4096, stream));
    }
    {
        Range range("mlp");
        project<<<1, 64, 0, stream>>>(data);
    }
    hipGraphExec_t straight = end_capture(stream);

    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    {
        Range range("two streams");
        CHECK(hipEventRecord(event, stream));
        CHECK(hipStreamWaitEvent(side, event, 0));
        forked<<<1, 64, 0, side>>>(data);
        forked<<<1, 64, 0, stream>>>(data);
        CHECK(hipEventRecord(event, side));
        CHECK(hipStreamWaitEvent(stream, event, 0));
    }
    hipGraphExec_t branching = end_capture(stream);

    CHECK(roctxProfilerResume(0));
    Range range("step");
    for (int i = 0; i < 3; i++) CHECK(hipGraphLaunch(straight, stream));
    CHECK(hipGraphLaunch(branching, stream));
    CHECK(hipDeviceSynchronize());

    float *more = data;
    EXPECT(hipMalloc((void **)&more, 1ull << 50) == hipErrorOutOfMemory);
    CHECK(hipMalloc((void **)&more, 12345));
}
