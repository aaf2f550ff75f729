#include "THCTensorBorrowed.h"
#include "THCTensorSubDiv.h"
#include "binding/THBindingCuda.h"

#include "foreach_bindings.h"
