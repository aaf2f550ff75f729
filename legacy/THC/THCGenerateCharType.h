#define real int8_t
#define accreal int64_t
#define Real Char
#define CReal CudaChar
#define THC_REAL_IS_CHAR
#include "THCGenerateOneType.h"
#undef THC_REAL_IS_CHAR
