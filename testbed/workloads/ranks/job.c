// One rank of an MPI job on the stand-ins for CUDA and NCCL: job FILE STEPS SLOW_RANK STOP_STEP.
// Each step is three kernels and an all-reduce, whose kernel runs until every rank has begun its own.
// Rank 0 waits for a line before the all-reduce of STOP_STEP.
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "nccl.h"
#include "standin.h"

// Debian's openmpi-bin has the library and not its header.
extern struct ompi_communicator_t ompi_mpi_comm_world;
int MPI_Init(int *, char ***), MPI_Finalize(void), MPI_Comm_rank(void *, int *), MPI_Comm_size(void *, int *);
int cuInit(unsigned flags);

// MPI's own barrier spins, which on a loaded machine takes whole time slices.
static void meet(atomic_int *arrivals, int due) {
  if (++*arrivals == due) syscall(SYS_futex, arrivals, FUTEX_WAKE, INT_MAX);
  for (int seen; (seen = *arrivals) < due;) syscall(SYS_futex, arrivals, FUTEX_WAIT, seen, NULL);
}

int main(int count, char **words) {
  int rank, size, file = open(words[1], O_RDWR | O_CREAT, 0600);
  if (ftruncate(file, sizeof(int))) abort();
  atomic_int *arrivals = mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  cuInit(0);
  MPI_Init(&count, &words);
  MPI_Comm_rank(&ompi_mpi_comm_world, &rank), MPI_Comm_size(&ompi_mpi_comm_world, &size);
  nccl_create(INIT_RANK, 0xc0ffee, size, 0);
  for (int step = 1; step <= atoi(words[2]); step++) {
    for (int kernel = 0; kernel < 3; kernel++) launch("work", 1);
    if (rank == atoi(words[3])) usleep(50000);
    if (rank == 0 && step == atoi(words[4])) puts("stopped"), fflush(stdout), getchar();
    nccl_enter(ALL_REDUCE, "ncclAllReduce", 0xc0ffee, 1 << 20);
    launch("ncclDevKernel_AllReduce", 0);
    nccl_leave();
    meet(arrivals, step * size);
    synchronize();
  }
  MPI_Finalize();
}
