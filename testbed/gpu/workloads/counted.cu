// Launches in every way that counting must cope with. Grids differ, so a kernel's count of warps
// shows whether it got its own values.
#include <thread>
#include <vector>

#include "workload.cuh"

KERNEL(from_thread)
KERNEL(from_driver)
KERNEL(extended)
KERNEL(in_graph)
KERNEL(between)
KERNEL(after_reset)

int main() {
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; i++) {
    threads.emplace_back([i, stream = new_stream()] {
      for (int n = 1; n <= 100; n++) from_thread<<<100 * i + n, 64, 0, stream>>>();
      OK(cudaGetLastError());
    });
  }
  for (std::thread& thread : threads) thread.join();

  between<<<1, 4096>>>();
  require(cudaGetLastError() == cudaSuccess, "a launch with too many threads");

  cudaFunction_t function;
  OK(cudaGetFuncBySymbol(&function, reinterpret_cast<const void*>(from_driver)));
  OK(DRIVER(cuLaunchKernel)(function, 2, 3, 4, 32, 1, 1, 0, nullptr, nullptr, nullptr));
  cudaLaunchConfig_t config = {dim3(5), dim3(96), 512, cudaStreamPerThread, nullptr, 0};
  OK(cudaLaunchKernelEx(&config, extended));

  cudaStream_t stream = new_stream();
  cudaGraphExec_t graph = capture(in_graph, 5, stream);
  char* memory;
  OK(cudaMalloc(&memory, 1 << 20));
  for (int n = 1; n <= 3; n++) {
    between<<<n, 32, 0, stream>>>();
    if (n == 1) OK(cudaMemsetAsync(memory, 0, 6400, stream));
    if (n == 2) OK(cudaMemcpy2DAsync(memory + 500001, 1001, memory, 777, 333, 100, cudaMemcpyDefault, stream));
    OK(cudaGraphLaunch(graph, stream));
  }
  between<<<4, 32, 0, stream>>>();

  OK(cudaDeviceSynchronize());
  OK(cudaDeviceReset());
  for (int n = 1; n <= 6; n++) after_reset<<<7, 32>>>();
  OK(cudaGetLastError());
}
