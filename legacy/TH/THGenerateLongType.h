#define real int64_t
#define accreal int64_t
#define Real Long
#define THInf LONG_MAX
#define TH_REAL_IS_LONG
#include "THGenerateOneType.h"
#undef TH_REAL_IS_LONG
