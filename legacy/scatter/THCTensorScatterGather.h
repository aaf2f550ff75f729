#pragma once

#include "THC.h"

#include "generic/THCTensorScatterGather.h"

#include "THCGenerateAllTypes.h"
