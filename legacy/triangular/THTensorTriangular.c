#include "THTensorTriangular.h"

#include "generic/THTensorTriangular.c"

#include "THGenerateAllTypes.h"
