// atomicAdd for every element type. Old code also leans on this header for THC.h.
#pragma once

#include <ATen/cuda/Atomic.cuh>

#include <THC/THC.h>
