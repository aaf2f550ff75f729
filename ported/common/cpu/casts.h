// Rows of a pointwise call, in the dtype that it computes in. An operand of another dtype goes
// through a buffer in L1, so mixed dtypes take one pass over memory and no op compiles more for
// them.
#pragma once

#include "common/cpu/tiles.h"
#include "common/kernel.h"

namespace atenport::cpu {

void for_each_cast_row(const Pointwise& call, int outputs, c10::function_ref<void(const Row&)> work,
                       int64_t shortest_line = 0);

}  // namespace atenport::cpu
