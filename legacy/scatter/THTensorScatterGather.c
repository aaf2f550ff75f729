#include "THTensorScatterGather.h"
#include "THScatterGatherChecks.h"
#include "THTensorDimApply.h"

// The sizes have been checked already.
#define NO_SIZE_CHECK(A, B, C, DIM)

// Inside a DIM_APPLY, whose counter an error would leak.
#define CHECK_INDEX(INDEX, SIZE, OP)                                  \
  if ((INDEX) < 0 || (INDEX) >= (SIZE)) {                             \
    THFree(TH_TENSOR_DIM_APPLY_counter);                              \
    THError("index %lld is out of range in " OP, (long long)(INDEX)); \
  }

#include "generic/THTensorScatterGather.c"

#include "THGenerateAllTypes.h"
