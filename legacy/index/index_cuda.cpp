#include "THCTensorIndex.h"
#include "binding/THBindingCuda.h"

#include "index_bindings.h"
