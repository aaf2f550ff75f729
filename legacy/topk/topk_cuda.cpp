#include "THCTensorTopK.h"
#include "binding/THBindingCuda.h"

#include "topk_bindings.h"
