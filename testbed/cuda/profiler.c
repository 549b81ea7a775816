// The stand-in's counters; standin.c includes this. They do what the real ones were seen to: a
// started profiler takes every kernel but a graph's, kernels' records spoil its counts, values come
// only after a stop, a second configuration is ignored, and the hardware serves one user.
//
// A kernel's counters are the length of its name, and it takes 500 ns. A sample's are 1.
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

// `sm__a` and `sm__b` need a pass each, and `sm__long` two.
static const char *METRICS[] = {"sm__a", "sm__b", "sm__long", "gpu__time_duration"};
enum { A = 1, B = 2, LONG = 4, DURATION = 8, MOST_RANGES = 1024 };

typedef struct {
  size_t count, room;
  int metrics;
  struct { double value; uint64_t end; } at[MOST_RANGES];
} Image;

static Image counted, *decoded;
static atomic_int in_use, is_started, configured, has_stowaway;

static int metric_bit(const char *name) {
  for (int index = 0; index < 4; index++) {
    size_t length = strlen(METRICS[index]);
    if (!strncmp(name, METRICS[index], length) && !strcmp(name + length, ".sum")) return 1 << index;
  }
  return 0;
}

static void count_kernel(const char *name) {
  if (!is_started || counted.count == counted.room) return;
  counted.count += atomic_exchange(&has_stowaway, 0);
  counted.at[counted.count++].value = strlen(name) + 1000 * active[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL];
}

int counters_are_in_use(void) { return in_use; }
void add_stowaway(void) { has_stowaway = 1; }

static CUptiResult take_hardware(void) {
  int refusal = setting("STANDIN_HARDWARE", 0);
  return refusal ? refusal : atomic_exchange(&in_use, 1) ? CUPTI_ERROR_HARDWARE_BUSY : 0;
}

static CUptiResult clear(uint8_t *image) { return memset(image, 0, sizeof(Image)), 0; }

#define HOST(verb) CUptiResult cuptiProfilerHost##verb(CUpti_Profiler_Host_##verb##_Params *it)
#define RANGES(verb) CUptiResult cuptiRangeProfiler##verb(CUpti_RangeProfiler_##verb##_Params *it)
#define SAMPLES(verb) CUptiResult cuptiPmSampling##verb(CUpti_PmSampling_##verb##_Params *it)

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params *it) { return setting("STANDIN_PROFILER", 0); }
CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params *it) { return it->pChipName = "XX100", 0; }

// A host object and a configuration are both the bits of their metrics.
HOST(GetSupportedChips) {
  static const char *const CHIPS[] = {"XX100"};
  return it->ppChipNames = CHIPS, it->numChips = 1, 0;
}
HOST(Initialize) { return it->pHostObject = calloc(1, sizeof(int)), 0; }
HOST(Deinitialize) { return free(it->pHostObject), 0; }
HOST(GetBaseMetrics) { return it->ppMetricNames = METRICS, it->numMetrics = it->metricType ? 0 : 4, 0; }
HOST(GetMetricProperties) { return !metric_bit(it->pMetricName); }
HOST(ConfigAddMetrics) {
  for (size_t index = 0; index < it->numMetrics; index++) {
    if (!metric_bit(it->ppMetricNames[index])) return CUPTI_ERROR_INVALID_PARAMETER;
    *(int *)it->pHostObject |= metric_bit(it->ppMetricNames[index]);
  }
  return 0;
}
HOST(GetConfigImageSize) { return it->configImageSize = 1, 0; }
HOST(GetConfigImage) { return *it->pConfigImage = *(int *)it->pHostObject, 0; }
HOST(GetNumOfPasses) { return it->numOfPasses = 1 + (*it->pConfigImage & LONG || !(~*it->pConfigImage & (A | B))), 0; }
HOST(EvaluateToGpuValues) {
  const Image *image = (const Image *)it->pCounterDataImage;
  for (size_t index = 0; index < it->numMetrics; index++) {
    int bit = metric_bit(it->ppMetricNames[index]);
    it->pMetricValues[index] = !(bit & image->metrics) ? __builtin_nan("") : bit == DURATION ? 500 : image->at[it->rangeIndex].value;
  }
  return it->rangeIndex >= image->count;
}

static atomic_int has_session;
RANGES(Enable) { return 0; }
RANGES(Disable) {
  if (atomic_exchange(&has_session, 0)) in_use = 0;
  return is_started = configured = 0;
}
RANGES(GetCounterDataSize) { return it->counterDataSize = sizeof(Image), it->maxNumOfRanges > MOST_RANGES; }
CUptiResult cuptiRangeProfilerCounterDataImageInitialize(CUpti_RangeProfiler_CounterDataImage_Initialize_Params *it) { return clear(it->pCounterData); }
RANGES(SetConfig) {
  if (!configured++) counted = (Image){.room = it->maxRangesPerPass, .metrics = *it->pConfig};
  return decoded = (Image *)it->pCounterDataImage, 0;
}
RANGES(Start) {
  CUptiResult refusal = has_session ? 0 : take_hardware();
  has_session = is_started = !refusal;
  counted.count = 0;
  return refusal;
}
RANGES(Stop) { return is_started = 0; }
RANGES(DecodeData) { return *decoded = counted, is_started; }
RANGES(GetCounterDataInfo) { return it->numTotalRanges = ((const Image *)it->pCounterDataImage)->count, 0; }

static int sampled, is_ever_due;
static atomic_int decodings;
int samples_were_decoded(int times) { return decodings >= times; }

SAMPLES(Enable) { return take_hardware(); }
SAMPLES(Disable) { return in_use = 0; }
SAMPLES(SetConfig) { return sampled = *it->pConfig, is_ever_due = it->samplingInterval < 1ull << 40, 0; }
SAMPLES(GetCounterDataSize) { return it->counterDataSize = sizeof(Image), 0; }
CUptiResult cuptiPmSamplingCounterDataImageInitialize(CUpti_PmSampling_CounterDataImage_Initialize_Params *it) { return clear(it->pCounterData); }
SAMPLES(Start) { return 0; }
SAMPLES(Stop) { return 0; }
// Each decoding adds 100 samples to those in the image.
SAMPLES(DecodeData) {
  Image *image = (Image *)it->pCounterDataImage;
  if (++decodings == setting("STANDIN_OVERFLOW", 0)) return it->overflow = 1, CUPTI_ERROR_OUT_OF_MEMORY;
  image->metrics = sampled;
  for (int added = 0; is_ever_due && added < 100 && image->count < MOST_RANGES; added++, image->count++) {
    image->at[image->count].value = 1, image->at[image->count].end = now();
  }
  return 0;
}
SAMPLES(GetCounterDataInfo) {
  it->numCompletedSamples = it->numPopulatedSamples = ((const Image *)it->pCounterDataImage)->count;
  return it->numTotalSamples = MOST_RANGES, 0;
}
CUptiResult cuptiPmSamplingCounterDataGetSampleInfo(CUpti_PmSampling_CounterData_GetSampleInfo_Params *it) {
  return it->endTimestamp = ((const Image *)it->pCounterDataImage)->at[it->sampleIndex].end, 0;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t per_thread, uint32_t *id) { return *id = 7, 0; }
CUresult cuCtxSynchronize(void) { return capturing ? abort(), 1 : 0; }
CUresult cuCtxGetDevice(CUdevice *device) { return *device = 0; }
CUresult cuCtxPushCurrent(CUcontext context) { return 0; }
CUresult cuCtxPopCurrent(CUcontext *context) { return 0; }
CUresult cuFuncGetAttribute(int *value, CUfunction_attribute which, CUfunction function) { return CUDA_ERROR_INVALID_HANDLE; }
CUresult cuKernelGetAttribute(int *value, CUfunction_attribute which, CUkernel kernel, CUdevice device) { return *value = 16, 0; }
