#pragma once

#include "THC.h"

#include "generic/THCTensorCross.h"

#include "THCGenerateAllTypes.h"
