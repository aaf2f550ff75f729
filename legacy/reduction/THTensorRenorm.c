#include "THTensorRenorm.h"
#include "THReductionChecks.h"

#include "generic/THTensorRenorm.c"

#include "THGenerateFloatTypes.h"
