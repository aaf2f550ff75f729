#define THCGenerateManyTypes
#include "THCGenerateDoubleType.h"
#include "THCGenerateFloatType.h"
#include "THCGenerateHalfType.h"
#undef THCGenerateManyTypes
#undef THC_GENERIC_FILE
