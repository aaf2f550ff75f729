#include "THTensorSubDiv.h"
#include "THTensorBorrowed.h"

#include "generic/THTensorSubDiv.c"

#include "THGenerateAllTypes.h"
