#pragma once

#include "THC.h"

#include "generic/THCTensorTrace.h"

#include "THCGenerateAllTypes.h"
