#include "THCTensorMasked.h"
#include "binding/THBindingCuda.h"

#include "masked_bindings.h"
