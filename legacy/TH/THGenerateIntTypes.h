#define THGenerateManyTypes
#include "THGenerateByteType.h"
#include "THGenerateCharType.h"
#include "THGenerateIntType.h"
#include "THGenerateLongType.h"
#include "THGenerateShortType.h"
#undef THGenerateManyTypes
#undef TH_GENERIC_FILE
