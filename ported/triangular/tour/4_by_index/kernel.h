#pragma once

#include "common/kernel.h"
#include "common/tour/lines.h"

namespace atenport {

struct Triu {
  c10::ScalarType dtype;
  int64_t numel, rows, columns, diagonal;
  Lines out, self;  // A line is a row.
};

inline Kernel<void(const Triu&)> triu_kernel;

}  // namespace atenport
