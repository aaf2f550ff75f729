// THByteTensor to THDoubleTensor.
#pragma once

#include "THMembers.h"
#include "THStorage.h"

#define THTensor TH_CONCAT_3(TH, Real, Tensor)
#define THTensor_(NAME) TH_CONCAT_4(TH, Real, Tensor_, NAME)

TH_BEGIN_CPP
#include "generic/THTensor.h"

#include "THGenerateAllTypes.h"
TH_END_CPP
