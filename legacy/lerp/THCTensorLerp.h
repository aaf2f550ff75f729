#pragma once

#include "THC.h"

#include "generic/THCTensorLerp.h"

#include "THCGenerateFloatTypes.h"
