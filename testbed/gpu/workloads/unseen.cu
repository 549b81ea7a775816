// Is killed or stopped with work in flight. The file COUNTS gets two 64-bit numbers: the kernels
// whose launch has begun, and those whose launch has returned.
#include <fcntl.h>
#include <sys/mman.h>

#include "workload.cuh"

KERNEL(tick)
KERNEL(in_graph)
KERNEL(captured)

// Spins for 30 s, or until the host lets it go.
extern "C" __global__ void held(volatile int* is_released) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  } while (!*is_released && now - start < 30'000'000'000ull);
}

int main(int argc, char** argv) {
  require(argc != 4, "usage: unseen idle|busy|held COUNTS CHANNEL");
  std::string scene = argv[1];
  int file = open(argv[2], O_RDWR | O_CREAT, 0600);
  require(file < 0 || ftruncate(file, 16) != 0, "making the file of counts");
  void* mapped = mmap(nullptr, 16, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  require(mapped == MAP_FAILED, "mmap");
  volatile long long* counts = static_cast<long long*>(mapped);

  int* is_released;
  OK(cudaMallocHost(&is_released, sizeof(int)));
  *is_released = 0;
  cudaStream_t stream = new_stream(), aside = new_stream();
  cudaGraphExec_t graph = capture(in_graph, 25, stream);

  // One kernel that keeps the GPU busy, a graph, and one more while another stream is captured.
  auto round = [&](unsigned long long busy_ns) {
    cudaGraph_t unused;
    counts[0] = counts[0] + 27;
    spin<<<1, 32, 0, stream>>>(busy_ns);
    OK(cudaGraphLaunch(graph, stream));
    OK(cudaStreamBeginCapture(aside, cudaStreamCaptureModeRelaxed));
    launch(captured, 3, aside);
    launch(tick, 1, stream);
    OK(cudaStreamEndCapture(aside, &unused));
    OK(cudaGraphDestroy(unused));
    counts[1] = counts[0];
  };

  int step = 0;
  serve(argv[3], [&] {
    if (scene == "idle") {
      for (int i = 0; i < 200; i++) round(1'000);
      OK(cudaDeviceSynchronize());
    } else if (scene == "busy") {
      while (true) round(300'000);
    } else if (step++ == 0) {
      launch(tick, 1000, stream);
      held<<<1, 1, 0, stream>>>(is_released);
      OK(cudaGetLastError());
    } else {
      *static_cast<volatile int*>(is_released) = 1;
      OK(cudaDeviceSynchronize());
      launch_and_wait(tick, 500);
    }
  });
}
