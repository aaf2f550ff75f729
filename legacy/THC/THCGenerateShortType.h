#define real int16_t
#define accreal int64_t
#define Real Short
#define CReal CudaShort
#define THC_REAL_IS_SHORT
#include "THCGenerateOneType.h"
#undef THC_REAL_IS_SHORT
