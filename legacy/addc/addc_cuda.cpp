#include "THCTensorAddc.h"
#include "binding/THBindingCuda.h"

#include "addc_bindings.h"
