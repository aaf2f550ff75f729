#include "THCTensorArithmetic.h"
#include "binding/THBindingCuda.h"

#include "arithmetic_bindings.h"
