#include "THCReduce.cuh"
#include "THCTensorTrace.h"
#include "THReductionChecks.h"

#include "generic/THCTensorTrace.cu"

#include "THCGenerateAllTypes.h"
