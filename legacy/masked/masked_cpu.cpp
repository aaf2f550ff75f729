#include "THTensorMasked.h"
#include "binding/THBindingCpu.h"

#include "masked_bindings.h"
