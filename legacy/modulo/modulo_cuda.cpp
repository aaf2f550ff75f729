#include "THCTensorModulo.h"
#include "binding/THBindingCuda.h"

#include "modulo_bindings.h"
