#include "THTensorLerp.h"

#include "generic/THTensorLerp.c"

#include "THGenerateFloatTypes.h"
