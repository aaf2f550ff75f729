#define THCGenerateManyTypes
#include "THCGenerateByteType.h"
#include "THCGenerateCharType.h"
#include "THCGenerateIntType.h"
#include "THCGenerateLongType.h"
#include "THCGenerateShortType.h"
#undef THCGenerateManyTypes
#undef THC_GENERIC_FILE
