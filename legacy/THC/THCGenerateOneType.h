// As THGenerateOneType.h, for THC_GENERIC_FILE. `CReal` is the infix of the CUDA type's names.
#ifndef THC_GENERIC_FILE
#error "include a generic file, which defines THC_GENERIC_FILE, before a THCGenerate header"
#endif

#define scalar_t real
#include THC_GENERIC_FILE
#undef scalar_t
#undef real
#undef accreal
#undef Real
#undef CReal

#ifndef THCGenerateManyTypes
#undef THC_GENERIC_FILE
#endif
