#include "THCore.h"

#include "generic/THTensorCopy.c"

#include "THGenerateAllTypes.h"
