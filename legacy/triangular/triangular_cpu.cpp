#include "THTensorTriangular.h"
#include "binding/THBindingCpu.h"

#include "triangular_bindings.h"
