#include "THTensorTopK.h"
#include "binding/THBindingCpu.h"

#include "topk_bindings.h"
