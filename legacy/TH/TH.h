// All of TH: for a workspace's pasted code, and for an extension's. Every header here compiles as
// C11 and as C++, and none includes ATen.
#pragma once

#include "THBlas.h"
#include "THCore.h"
#include "THMath.h"
#include "THTensorMath.h"
#include "THVector.h"
