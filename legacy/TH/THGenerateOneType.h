// Includes the generic file for the type that `real`, `accreal` and `Real` name, then unsets them.
//
// A generic file names itself in TH_GENERIC_FILE when first included, and gives its body each time
// after that. The name is unset here too, unless more types are to follow.
#ifndef TH_GENERIC_FILE
#error "include a generic file, which defines TH_GENERIC_FILE, before a THGenerate header"
#endif

#define scalar_t real
#include TH_GENERIC_FILE
#undef scalar_t
#undef real
#undef accreal
#undef Real
#undef THInf

#ifndef THGenerateManyTypes
#undef TH_GENERIC_FILE
#endif
