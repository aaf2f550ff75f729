#include "THCReduce.cuh"
#include "THCScan.cuh"
#include "THCTensorCumulative.h"

#include "generic/THCTensorCumulative.cu"

#include "THCGenerateAllTypes.h"
