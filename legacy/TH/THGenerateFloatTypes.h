#define THGenerateManyTypes
#include "THGenerateDoubleType.h"
#include "THGenerateFloatType.h"
#undef THGenerateManyTypes
#undef TH_GENERIC_FILE
