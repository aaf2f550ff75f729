#include "THTensorVar.h"
#include "THVarianceShapes.h"

#include "generic/THTensorVar.c"

#include "THGenerateFloatTypes.h"
