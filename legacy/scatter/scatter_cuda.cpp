#include "THCTensorScatterGather.h"
#include "binding/THBindingCuda.h"

#include "scatter_bindings.h"
