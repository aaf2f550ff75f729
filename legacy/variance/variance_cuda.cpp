#include "THCTensorVar.h"
#include "binding/THBindingCuda.h"

#include "variance_bindings.h"
