#include "THNNLoss.h"
#include "binding/THBindingCpu.h"

#include "loss_bindings.h"
