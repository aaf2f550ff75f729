#include "THTensorAddc.h"
#include "binding/THBindingCpu.h"

#include "addc_bindings.h"
