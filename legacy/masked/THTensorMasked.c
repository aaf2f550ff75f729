#include "THTensorMasked.h"

#include "generic/THTensorMasked.c"

#include "THGenerateAllTypes.h"
