#pragma once

#include "THC.h"

#include "generic/THCTensorAddc.h"

#include "THCGenerateAllTypes.h"
