#include "THCUNNLoss.h"
#include "binding/THBindingCuda.h"

#include "loss_bindings.h"
