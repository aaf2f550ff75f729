#define real float
#define accreal double
#define Real Float
#define THInf FLT_MAX
#define TH_REAL_IS_FLOAT
#include "THGenerateOneType.h"
#undef TH_REAL_IS_FLOAT
