#include "THCTensorTriangular.h"
#include "binding/THBindingCuda.h"

#include "triangular_bindings.h"
