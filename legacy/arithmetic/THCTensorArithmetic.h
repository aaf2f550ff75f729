#pragma once

#include "THC.h"

#include "generic/THCTensorArithmetic.h"

#include "THCGenerateAllTypes.h"
