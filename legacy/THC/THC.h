// The CUDA runtime's host interface. It compiles as C11 and as C++; kernels include THCApply.cuh.
#pragma once

#include "TH/TH.h"
#include "THCGeneral.h"
#include "THCStorage.h"
#include "THCTensor.h"
