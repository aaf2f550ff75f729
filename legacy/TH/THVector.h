// Arithmetic on runs of adjacent elements. The result comes first, and the count last.
#pragma once

#include "THMath.h"

#define THVector_(NAME) TH_CONCAT_4(TH, Real, Vector_, NAME)

#include "generic/THVector.h"

#include "THGenerateAllTypes.h"
