#include "THCTensorCumulative.h"
#include "binding/THBindingCuda.h"

#include "cumulative_bindings.h"
