#pragma once

#include "THC.h"

#include "generic/THCTensorRenorm.h"

#include "THCGenerateFloatTypes.h"
