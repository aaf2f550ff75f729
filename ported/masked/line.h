#pragma once

#include "common/cpu/cache.h"

namespace atenport::cpu {

template <class T>
Line line_of(const T& element) {
  Line line;
  for (int64_t offset = 0; offset < kLine; offset += sizeof(T)) {
    std::memcpy(line.bytes + offset, &element, sizeof(T));
  }
  return line;
}

}  // namespace atenport::cpu
