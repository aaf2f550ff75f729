// Tensors and the apply macros with no arithmetic, for C that defines TH's arithmetic itself.
#pragma once

#include "THGeneral.h"
#include "THStorage.h"
#include "THTensor.h"
#include "THTensorApply.h"
#include "THTensorDimApply.h"
