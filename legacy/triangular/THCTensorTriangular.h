#pragma once

#include "THC.h"

#include "generic/THCTensorTriangular.h"

#include "THCGenerateAllTypes.h"
