#pragma once

#include "THC.h"

#include "generic/THCTensorMasked.h"

#include "THCGenerateAllTypes.h"
