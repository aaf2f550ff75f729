#pragma once

#include "THC.h"

#include "generic/THCTensorCumulative.h"

#include "THCGenerateAllTypes.h"
