#pragma once

#include "THC.h"

#include "generic/THCTensorModulo.h"

#include "THCGenerateAllTypes.h"
