#pragma once

#include "THCore.h"

#include "generic/THTensorTriangular.h"

#include "THGenerateAllTypes.h"
