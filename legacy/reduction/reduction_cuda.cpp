#include "THCTensorRenorm.h"
#include "THCTensorTrace.h"
#include "binding/THBindingCuda.h"

#include "reduction_bindings.h"
