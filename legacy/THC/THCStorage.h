// THCudaByteStorage to THCudaDoubleStorage. The float one is plain THCudaStorage.
#pragma once

#include "THCGeneral.h"

#define THCStorage TH_CONCAT_3(TH, CReal, Storage)
#define THCStorage_(NAME) TH_CONCAT_4(TH, CReal, Storage_, NAME)

#include "generic/THCStorage.h"

#include "THCGenerateAllTypes.h"
