// A stand-in for NCCL's annotations: the same ranges, schema ids and payloads, through NVTX's own
// headers. With BEFORE_2_25, payloads have no communicator.
#include <nvtx3/nvToolsExtPayload.h>
#include <stddef.h>

enum { INIT_RANK = 0, INIT_ALL = 1, ALL_GATHER = 4, ALL_REDUCE = 5, BROADCAST = 6, SEND = 9, SPLIT = 13 };

#ifdef BEFORE_2_25
#define SKIPPED 1
#else
#define SKIPPED 0
#endif

static nvtxDomainHandle_t nccl_domain(void) {
  static nvtxDomainHandle_t domain;
  return domain ? domain : (domain = nvtxDomainCreateA("NCCL"));
}

static uint64_t nccl_schema(int id, const nvtxPayloadSchemaEntry_t *entries, size_t count) {
  nvtxPayloadSchemaAttr_t schema = {
      .fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                   NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID,
      .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
      .entries = entries + SKIPPED,
      .numEntries = count - SKIPPED,
      .schemaId = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + id,
  };
  return nvtxPayloadSchemaRegister(nccl_domain(), &schema);
}

static nvtxEventAttributes_t nccl_range(const char *name) {
  return (nvtxEventAttributes_t){
      .version = NVTX_VERSION,
      .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
      .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
      .message.registered = nvtxDomainRegisterStringA(nccl_domain(), name),
  };
}

// The communicator is known only at the end, so its payload comes with the pop.
static void nccl_create(int id, uint64_t communicator, int ranks, int device) {
  struct Payload { uint64_t communicator; int ranks, device; } payload = {communicator, ranks, device};
  nvtxPayloadSchemaEntry_t entries[] = {
      {0, NVTX_PAYLOAD_ENTRY_TYPE_UINT64, "NCCL communicator ID"},
      {0, NVTX_PAYLOAD_ENTRY_TYPE_INT, id == INIT_ALL ? "No. of devices" : "No. of ranks", .offset = offsetof(struct Payload, ranks)},
      {0, NVTX_PAYLOAD_ENTRY_TYPE_INT, "CUDA device", .offset = offsetof(struct Payload, device)},
  };
  nvtxEventAttributes_t range = nccl_range("ncclCommInit");
  nvtxDomainRangePushEx(nccl_domain(), &range);
  nvtxRangePopPayload(nccl_domain(), &(nvtxPayloadData_t){nccl_schema(id, entries, 3), sizeof payload, &payload}, 1);
}

static void nccl_enter(int id, const char *name, uint64_t communicator, size_t bytes) {
  uint64_t payload[] = {communicator, bytes};
  nvtxPayloadSchemaEntry_t entries[] = {
      {0, NVTX_PAYLOAD_ENTRY_TYPE_UINT64, "NCCL communicator ID"},
      {0, NVTX_PAYLOAD_ENTRY_TYPE_SIZE, "Message size [bytes]", .offset = 8 - 8 * SKIPPED},
  };
  nvtxPayloadData_t data[] = {{nccl_schema(id, entries, 2), sizeof payload - 8 * SKIPPED, payload + SKIPPED}};
  nvtxEventAttributes_t range = nccl_range(name);
  range.payloadType = NVTX_PAYLOAD_TYPE_EXT, range.reserved0 = 1, range.payload.ullValue = (uintptr_t)data;
  nvtxDomainRangePushEx(nccl_domain(), &range);
}

static void nccl_leave(void) { nvtxDomainRangePop(nccl_domain()); }
