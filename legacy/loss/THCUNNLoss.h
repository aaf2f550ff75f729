#pragma once

#include "THC.h"

#include "generic/THCUNNLoss.h"

#include "THCGenerateFloatTypes.h"
