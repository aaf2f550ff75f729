#include "THTensorBorrowed.h"
#include "THTensorSubDiv.h"
#include "binding/THBindingCpu.h"

#include "foreach_bindings.h"
