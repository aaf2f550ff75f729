#define real int64_t
#define accreal int64_t
#define Real Long
#define CReal CudaLong
#define THC_REAL_IS_LONG
#include "THCGenerateOneType.h"
#undef THC_REAL_IS_LONG
