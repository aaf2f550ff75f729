#include "call.h"

namespace {

void multiply(const Call& c, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; ++i) c.out[i] = c.a[i] * c.b[i];
}

template <class Offset>
void multiply_strided(const Call& c) {
  for (int64_t i = 0; i < c.count; ++i) {
    const Offset offset = i / c.cols * c.row_stride + i % c.cols * c.col_stride;
    c.out[i] = c.a[offset] * c.b[i];
  }
}

}  // namespace

KERNEL right(const Call& c) {
  multiply_strided<int64_t>(c);
}
KERNEL signed_offsets(const Call& c) {
  multiply_strided<int32_t>(c);
}
KERNEL unsigned_offsets(const Call& c) {
  multiply_strided<uint32_t>(c);
}

// Pads the result to a whole vector.
KERNEL overruns(const Call& c) {
  multiply(c, 0, c.count);
  for (int64_t i = c.count; i % 8; ++i) c.out[i] = 0;
}

KERNEL assumes_alignment(const Call& c) {
  using Vector = int8_t __attribute__((vector_size(16), may_alias));
  int64_t i = 0;
  for (; i + 16 <= c.count; i += 16) {
    // Volatile, or the compiler may fold the load into an instruction that forgives.
    const Vector a = *reinterpret_cast<const volatile Vector*>(c.a + i);
    for (int lane = 0; lane < 16; ++lane) c.out[i + lane] = a[lane] * c.b[i + lane];
  }
  multiply(c, i, c.count);
}
