// The functions of two other families, whose sources this one also links. Their own headers name a
// generic file relative to their folder, so they cannot be included from here.
#pragma once

#include "THC.h"

#define THC_GENERIC_FILE "arithmetic/generic/THCTensorArithmetic.h"
#include "THCGenerateAllTypes.h"

#define THC_GENERIC_FILE "addc/generic/THCTensorAddc.h"
#include "THCGenerateAllTypes.h"
