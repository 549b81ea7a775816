// Makes communicators in each of NCCL's ways, and asks each for collectives.
#include "nccl.h"

static void call(int id, uint64_t communicator, size_t bytes) {
  nccl_enter(id, "ncclCall", communicator, bytes);
  nccl_leave();
}

int main(void) {
  nccl_create(INIT_RANK, 0xa, 8, 0);
  call(ALL_REDUCE, 0xa, 4000), call(SEND, 0xa, 40), call(ALL_GATHER, 0xa, 0);
  nccl_create(SPLIT, 0xb, 8, 0);
  call(BROADCAST, 0xb, 16);
  nccl_create(INIT_RANK, 0, 4, 0);  // It does not block, and has no id yet.
  call(ALL_REDUCE, 0xc, 8);
  nccl_create(INIT_ALL, 0xd, 2, 0);
  call(ALL_REDUCE, 0xd, 2), call(ALL_REDUCE, 0xd, 2);
}
