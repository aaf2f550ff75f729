#pragma once

#include "common/kernel.h"

namespace atenport {

// triu and tril are one kernel: keep an element where its height is 0 or more, and zero the rest.
// The height is the signed distance from the diagonal. It is linear in the row and the column, so
// it rides in the layout as a third operand, and follows any reordering or splitting of the dims.
enum TriangleOperand { kOut, kSelf, kHeight };

struct Triangle {
  Layout layout;
  bool in_place;
};

inline Kernel<void(const Triangle&)> triangle_kernel;

}  // namespace atenport
