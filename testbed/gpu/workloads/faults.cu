// usage: faults RULE planted|mended, or: faults counted
// Twenty steps that have the fault which the finding of that name is about, or have it mended.
// `counted` runs a kernel for each finding that counters give, and one that has none.
#include <vector>

#include "workload.cuh"

constexpr int STEPS = 20, VALUES = 200, BLOCKS = 1024;
constexpr int ELEMENTS = 1 << 26;
constexpr size_t LARGE = 32 << 20;

extern "C" __global__ void streaming(float* values) {
  float4* all = reinterpret_cast<float4*>(values);
  float4 four = all[blockIdx.x * blockDim.x + threadIdx.x];
  all[blockIdx.x * blockDim.x + threadIdx.x] = {four.x + 1, four.y + 1, four.z + 1, four.w + 1};
}

extern "C" __global__ void arithmetic(float* values, float factor) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = values[i];
#pragma unroll 64
  for (int round = 0; round < 2048; round++) value = value * factor + 1;
  values[i] = value;
}

__device__ void pause_for(unsigned long long duration_ns) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  } while (now - start < duration_ns);
}

extern "C" __global__ void uneven() { pause_for(blockIdx.x == 0 ? 300000 : 10000); }
extern "C" __global__ void even() { pause_for(300000); }

void on_host(int microseconds) {
  auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(microseconds);
  while (std::chrono::steady_clock::now() < end) {
  }
}

void compute(int microseconds, cudaStream_t stream, int blocks = BLOCKS) {
  spin<<<blocks, 32, 0, stream>>>(microseconds * 1000ull);
}

void counted(float* values) {
  int units;
  OK(cudaDeviceGetAttribute(&units, cudaDevAttrMultiProcessorCount, 0));
  for (int i = 0; i < 6; i++) {
    for (int j = 0; j < 2; j++) streaming<<<ELEMENTS / 4 / 256, 256>>>(values);
    arithmetic<<<ELEMENTS / 16 / 256, 256>>>(values, 0.5f);
    uneven<<<4 * units, 32>>>();
    even<<<4 * units, 32>>>();
  }
  OK(cudaDeviceSynchronize());
}

int main(int argc, char** argv) {
  require(argc < 2, "usage: faults RULE planted|mended");
  std::string rule = argv[1];
  bool planted = argc > 2 && std::string(argv[2]) == "planted";
  float *values, *pinned;
  OK(cudaMalloc(&values, ELEMENTS * sizeof(float)));
  OK(cudaMemset(values, 0, ELEMENTS * sizeof(float)));
  if (rule == "counted") return counted(values), 0;

  OK(cudaMallocHost(&pinned, LARGE));
  std::vector<char> pageable(LARGE, 1);
  cudaStream_t stream = new_stream();
  auto upload = [&](const void* from, size_t bytes) {
    OK(cudaMemcpyAsync(values, from, bytes, cudaMemcpyHostToDevice, stream));
  };
  auto short_kernels = [&] {
    for (int i = 0; i < VALUES; i++) on_host(10), compute(2, stream, 1);
  };
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  short_kernels();
  OK(cudaStreamEndCapture(stream, &graph));
  OK(cudaGraphInstantiateWithFlags(&replay, graph, 0));
  compute(1, stream);
  OK(cudaDeviceSynchronize());

  for (int step = 0; step < STEPS; step++) {
    nvtxRangePushA("step");
    if (rule == "launch_bound") {
      planted ? short_kernels() : OK(cudaGraphLaunch(replay, stream));
    } else if (rule == "synchronisation") {
      compute(2000, stream);
      if (planted) OK(cudaStreamSynchronize(stream));
      on_host(1000);
    } else if (rule == "host_work") {
      on_host(planted ? 5000 : 500);
      compute(2000, stream);
    } else if (rule == "pageable_copies") {
      upload(planted ? static_cast<void*>(pageable.data()) : pinned, LARGE);
      compute(2000, stream);
    } else if (rule == "tiny_copies") {
      for (int i = 0; planted && i < VALUES; i++) upload(pinned + i, sizeof(float));
      if (!planted) upload(pinned, VALUES * sizeof(float));
      compute(500, stream);
    } else if (rule == "allocation_in_loop") {
      void* scratch = nullptr;
      if (planted) OK(cudaMalloc(&scratch, 8 * LARGE));
      compute(500, stream);
      if (planted) OK(cudaFree(scratch));
    } else {
      require(rule != "small_grid", "choosing a rule");
      planted ? compute(8000, stream, 4) : compute(500, stream);
    }
    OK(cudaGetLastError());
    nvtxRangePop();
  }
  OK(cudaDeviceSynchronize());
}
