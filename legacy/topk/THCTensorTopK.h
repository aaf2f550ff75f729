#pragma once

#include "THC.h"

#include "generic/THCTensorTopK.h"

#include "THCGenerateAllTypes.h"
