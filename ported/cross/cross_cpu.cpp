#include "common/cpu/loops.h"
#include "cross.h"

namespace atenport::cpu {
namespace {

// In any layout, cross is a pointwise op from six components to three.
template <class T>
void cross_components(const Cross& call) {
  Layout layout = call.layout;
  layout.operands = 9;
  for (int k = 0; k < 9; ++k) {
    layout.address[k] = call.layout.address[k / 3] + k % 3 * call.component_stride[k / 3];
    for (size_t d = 0; d < layout.dims.size(); ++d) {
      layout.dims[d].stride[k] = call.layout.dims[d].stride[k / 3];
    }
  }
  for_each_row(layout, 3, [](const Row& row) {
    std::array<Stream<T>, 6> inputs;
    for (int i = 0; i < 6; ++i) inputs[i] = Stream<T>::of(row, 3 + i);
    map_row<T, 3>(row, inputs, [](auto ax, auto ay, auto az, auto bx, auto by, auto bz) {
      return std::array{ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx};
    });
  });
}

// Interleaved triples need not be pulled apart. The component after any element's own is 1 to its
// right, or 2 to its left for a z; the one before is 1 to its left, or 2 to its right for an x.
// So shifted loads and a blend line them up.
template <class T>
class Interleaved {
 public:
  static constexpr int64_t kSize = Block<T>::kSize;
  static constexpr int64_t kGroup = 3 * kSize;  // Whole blocks, and whole triples.

  static constexpr int64_t kAhead = kNear / sizeof(T);

  Interleaved() {
    T component[kGroup];
    for (int i = 0; i < kGroup; ++i) component[i] = i % 3;
    for (int i = 0; i < 6; ++i) {
      const auto block = Block<T>::load(component + i / 2 * kSize);
      const auto lanes = i % 2 ? block.high : block.low;
      is_x_[i] = lanes == Vec<T>(0);
      is_z_[i] = lanes == Vec<T>(2);
    }
  }

  // Reads two elements beyond each end of the group.
  __attribute__((flatten)) void group(T* out, const T* a, const T* b, bool past_cache) const {
#pragma GCC unroll 3
    for (int i = 0; i < 3; ++i, out += kSize, a += kSize, b += kSize) {
      __builtin_prefetch(a + kAhead);
      __builtin_prefetch(b + kAhead);
      const auto a_after = pick(a + 1, a - 2, is_z_ + 2 * i);
      const auto b_after = pick(b + 1, b - 2, is_z_ + 2 * i);
      const auto a_before = pick(a - 1, a + 2, is_x_ + 2 * i);
      const auto b_before = pick(b - 1, b + 2, is_x_ + 2 * i);
      const Block<T> result{a_after.low * b_before.low - a_before.low * b_after.low,
                            a_after.high * b_before.high - a_before.high * b_after.high};
      past_cache ? result.store_past_cache(out) : result.store(out);
    }
  }

  C10_NOINLINE void edge_group(T* out, const T* a, const T* b, int64_t count) const {
    T padded[3][kGroup + 4] = {};
    std::copy_n(a, count, padded[1] + 2);
    std::copy_n(b, count, padded[2] + 2);
    group(padded[0], padded[1] + 2, padded[2] + 2, false);
    std::copy_n(padded[0], count, out);
  }

 private:
  static Block<T> pick(const T* usual, const T* wrapped, const Vec<T>* wraps) {
    const auto a = Block<T>::load(usual), b = Block<T>::load(wrapped);
    return {Vec<T>::blendv(a.low, b.low, wraps[0]), Vec<T>::blendv(a.high, b.high, wraps[1])};
  }

  Vec<T> is_x_[6], is_z_[6];
};

template <class T>
void cross_interleaved(const Layout& layout) {
  constexpr int64_t kGroup = Interleaved<T>::kGroup;
  const int64_t count = 3 * layout.numel();
  T* out = reinterpret_cast<T*>(layout.address[0]);
  const T* a = reinterpret_cast<const T*>(layout.address[1]);
  const T* b = reinterpret_cast<const T*>(layout.address[2]);
  const bool past_cache = outgrows_cache(count * sizeof(T)) && layout.address[0] % kLine == 0;
  for_each_range((count + kGroup - 1) / kGroup, kGroup, [=](int64_t begin, int64_t end) {
    const Interleaved<T> kernel;
    for (int64_t i = begin * kGroup; i < end * kGroup; i += kGroup) {
      if (i > 0 && i + kGroup < count) {
        kernel.group(out + i, a + i, b + i, past_cache);
      } else {
        kernel.edge_group(out + i, a + i, b + i, std::min(kGroup, count - i));
      }
    }
    if (past_cache) finish_past_cache();
  });
}

void cross(const Cross& call) {
  ATENPORT_DISPATCH_NUMBERS(call.dtype, "cross", [&] {
    if constexpr (std::is_floating_point_v<at::opmath_type<scalar_t>>) {
      if (call.is_interleaved()) return cross_interleaved<scalar_t>(call.layout);
    }
    cross_components<scalar_t>(call);
  });
}

}  // namespace

ATENPORT_KERNEL(cross_kernel, cpu, cross);

}  // namespace atenport::cpu
