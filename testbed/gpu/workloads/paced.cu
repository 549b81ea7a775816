// Forty steps of memory- and compute-bound kernels. The first argument is the percentage of the
// usual work. Runs take turns on the GPU through a lock on the file in the second.
#include <fcntl.h>
#include <sys/file.h>

#include "workload.cuh"

extern "C" __global__ void scale(float* numbers) {
  numbers[blockIdx.x * blockDim.x + threadIdx.x] *= 0.5f;
}

extern "C" __global__ void iterate(float* numbers, int times) {
  float& number = numbers[blockIdx.x * blockDim.x + threadIdx.x];
  float value = number;
  while (times--) value = value * value + 0.1f;
  number = value;
}

int main(int, char** arguments) {
  const int percent = std::atoi(arguments[1]), blocks = 1000 * percent;
  float* numbers;
  OK(cudaMalloc(&numbers, blocks * 256 * sizeof(float)));
  OK(flock(open(arguments[2], O_RDONLY | O_CREAT, 0600), LOCK_EX));
  for (int step = 0; step < 40; step++) {
    nvtxRangePushA("step");
    for (int layer = 0; layer < 4; layer++) {
      scale<<<blocks, 256>>>(numbers);
      iterate<<<4000, 256>>>(numbers, 100 * percent);
    }
    OK(cudaDeviceSynchronize());
    nvtxRangePop();
  }
}
