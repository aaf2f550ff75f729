#define real int16_t
#define accreal int64_t
#define Real Short
#define THInf SHRT_MAX
#define TH_REAL_IS_SHORT
#include "THGenerateOneType.h"
#undef TH_REAL_IS_SHORT
