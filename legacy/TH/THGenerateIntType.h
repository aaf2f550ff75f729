#define real int32_t
#define accreal int64_t
#define Real Int
#define THInf INT_MAX
#define TH_REAL_IS_INT
#include "THGenerateOneType.h"
#undef TH_REAL_IS_INT
