// A fused multiply-add would give remainder digits that TH lost. This precedes the includes, since
// GCC does not inline between functions of different options.
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("fp-contract=off")
#endif

#include "THTensorModulo.h"
#include "binding/THDivision.h"

#include "generic/THTensorModulo.c"

#include "THGenerateAllTypes.h"
