// The CPU runtime. Every header here compiles as C11 and as C++, and none includes ATen.
#pragma once

#include "THGeneral.h"
#include "THStorage.h"
#include "THTensor.h"
#include "THTensorApply.h"
#include "THTensorDimApply.h"
