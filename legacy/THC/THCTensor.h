// THCudaByteTensor to THCudaDoubleTensor. The float one is plain THCudaTensor.
#pragma once

#include "TH/THMembers.h"
#include "TH/THStorage.h"
#include "THCRawTensor.h"
#include "THCStorage.h"

#define THCTensor TH_CONCAT_3(TH, CReal, Tensor)
#define THCTensor_(NAME) TH_CONCAT_4(TH, CReal, Tensor_, NAME)

TH_BEGIN_CPP
#include "generic/THCTensor.h"

#include "THCGenerateAllTypes.h"
TH_END_CPP
