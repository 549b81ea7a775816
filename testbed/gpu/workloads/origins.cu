// Launches, captures and asks for too much memory, each from a known place.
#include <thread>

#include "workload.cuh"

KERNEL(direct)
KERNEL(from_helper)
KERNEL(attend)
KERNEL(project)

struct Range {
  explicit Range(const char* name) { nvtxRangePushA(name); }
  ~Range() { nvtxRangePop(); }
};

__attribute__((noinline)) void inner_function(int count) {
  Range range("inner");
  launch(direct, count);
}

__attribute__((noinline)) void outer_function(int count) {
  Range range("outer");
  inner_function(count);
  std::thread([] { launch(from_helper, 3); }).join();
}

__attribute__((noinline)) cudaGraphExec_t capture_layer(cudaStream_t stream, void* data) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  {
    Range layer("layer");
    {
      Range range("attention");
      launch(attend, 2, stream);
    }
    OK(cudaMemsetAsync(data, 0, 4096, stream));
    Range range("mlp");
    launch(project, 1, stream);
  }
  OK(cudaStreamEndCapture(stream, &graph));
  Range range("instantiation");
  OK(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  OK(cudaGraphDestroy(graph));
  return executable;
}

__attribute__((noinline)) void ask_for_too_much(size_t bytes) {
  Range range("too much");
  void* data;
  require(cudaMalloc(&data, bytes) != cudaErrorMemoryAllocation, "a huge cudaMalloc");
  cudaGetLastError();
}

int main() {
  void* data;
  OK(cudaMalloc(&data, 4096));
  outer_function(2);
  cudaStream_t stream = new_stream();
  cudaGraphExec_t graph = capture_layer(stream, data);
  Range range("step");
  for (int i = 0; i < 5; i++) OK(cudaGraphLaunch(graph, stream));
  OK(cudaDeviceSynchronize());
  OK(cudaGraphExecDestroy(graph));
  ask_for_too_much(size_t{1} << 40);
}
