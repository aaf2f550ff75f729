// As in a THC with no CUDA_HALF_TENSOR, unless Python can pass the extension a half tensor.
#if defined(ATENPORT_FFI) && !defined(ATENPORT_FFI_HALF)
#define THCGenerateManyTypes
#include "../../../THC/THCGenerateByteType.h"
#include "../../../THC/THCGenerateCharType.h"
#include "../../../THC/THCGenerateDoubleType.h"
#include "../../../THC/THCGenerateFloatType.h"
#include "../../../THC/THCGenerateIntType.h"
#include "../../../THC/THCGenerateLongType.h"
#include "../../../THC/THCGenerateShortType.h"
#undef THCGenerateManyTypes
#undef THC_GENERIC_FILE
#else
#include "../../../THC/THCGenerateAllTypes.h"
#endif
