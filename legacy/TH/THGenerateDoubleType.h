#define real double
#define accreal double
#define Real Double
#define THInf DBL_MAX
#define TH_REAL_IS_DOUBLE
#include "THGenerateOneType.h"
#undef TH_REAL_IS_DOUBLE
