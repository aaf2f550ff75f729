#include "ClassNLLCriterion.cuh"
#include "THCUNNLoss.h"

#include "generic/THCUNNLoss.cu"

#include "THCGenerateFloatTypes.h"
