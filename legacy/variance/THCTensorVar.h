#pragma once

#include "THC.h"

#include "generic/THCTensorVar.h"

#include "THCGenerateFloatTypes.h"
