#pragma once

#include "THC.h"

#include "generic/THCTensorSubDiv.h"

#include "THCGenerateAllTypes.h"
