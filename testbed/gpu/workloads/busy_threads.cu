// Six threads that launch, replay, copy and wait without a rest, for the seconds in the argument.
// Whenever recording starts or stops, most of them are inside a call.
#include <functional>
#include <thread>
#include <vector>

#include "workload.cuh"

KERNEL(tick)

int main(int argc, char** argv) {
  require(argc != 2, "usage: busy_threads SECONDS");
  char *on_device, *on_host;
  OK(cudaMalloc(&on_device, 8192));
  OK(cudaMallocHost(&on_host, 4096));
  cudaFunction_t function;
  OK(cudaGetFuncBySymbol(&function, reinterpret_cast<void*>(tick)));
  auto launch_by_driver = DRIVER(cuLaunchKernel);
  cudaGraphExec_t graph = capture(tick, 3, new_stream());

  const std::function<void(cudaStream_t)> jobs[] = {
      [](cudaStream_t stream) { launch(tick, 1, stream); },
      [](cudaStream_t stream) { launch(tick, 1, stream); },
      [&](cudaStream_t stream) {
        OK(launch_by_driver(function, 1, 1, 1, 32, 1, 1, 0, stream, nullptr, nullptr));
      },
      [&](cudaStream_t stream) { OK(cudaGraphLaunch(graph, stream)); },
      [&](cudaStream_t stream) { OK(cudaMemsetAsync(on_device, 0, 6400, stream)); },
      [&](cudaStream_t stream) {
        OK(cudaMemcpyAsync(on_host, on_device + 6400, 64, cudaMemcpyDeviceToHost, stream));
      },
  };
  auto end = std::chrono::steady_clock::now() + std::chrono::seconds(std::atoi(argv[1]));
  std::vector<std::thread> threads;
  for (const auto& job : jobs) {
    threads.emplace_back([&] {
      for (cudaStream_t stream = new_stream(); std::chrono::steady_clock::now() < end;) {
        for (int i = 0; i < 10; i++) job(stream);
        OK(cudaStreamSynchronize(stream));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}
