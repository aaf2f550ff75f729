// The one THCState, which lends PyTorch's current stream and allocator to THC.
#pragma once

#include "THC/THCGeneral.h"

// It is initialised with constants, so it is ready before any other initialiser runs.
extern THCState THCState_ofTorch;
