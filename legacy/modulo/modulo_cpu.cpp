#include "THTensorModulo.h"
#include "binding/THBindingCpu.h"

#include "modulo_bindings.h"
