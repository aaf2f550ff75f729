#pragma once

#include "THC.h"

#include "generic/THCTensorIndex.h"

#include "THCGenerateAllTypes.h"
