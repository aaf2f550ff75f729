#define TORCH_ASSERT_NO_OPERATORS
#include "common/cpu/casts.h"

#include <ATen/cpu/vec/functional.h>
#include <ATen/cpu/vec/vec.h>
#include <c10/util/Load.h>

#include <algorithm>
#include <bit>

#include "common/bits.h"

namespace atenport::cpu {
namespace {

constexpr int64_t kPiece = 512;  // Elements. Any piece is whole cache lines.

using Cast = void(void* to, const void* from, int64_t count);
using Floats = at::vec::Vectorized<float>;

template <class T>
constexpr bool kIsHalf = c10::is_reduced_floating_point_v<T>;

template <class T>
constexpr int kCategory = c10::is_complex<T>::value ? 2 : !std::is_integral_v<T>;

template <class To, class From>
C10_NOINLINE void cast(void* target, const void* source, int64_t count) {
  To* __restrict to = static_cast<To*>(target);
  const From* __restrict from = static_cast<const From*>(source);
  constexpr int64_t kLanes = Floats::size();
  int64_t i = 0;
  if constexpr (kIsHalf<From> && std::is_same_v<To, float>) {
    for (Floats values; i + kLanes <= count; i += kLanes) {
      at::vec::load_to_float(from + i, values);
      values.store(to + i);
    }
  } else if constexpr (kIsHalf<To> && std::is_same_v<From, float>) {
    for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
      const Floats low = Floats::loadu(from + i), high = Floats::loadu(from + i + kLanes);
      at::vec::convert_from_float<To>(low, high).store(to + i);
    }
  } else if constexpr (std::is_same_v<From, bool>) {
    // With bits, since a choice between two values would become a branch.
    if constexpr (sizeof(To) <= 8) {
      using Word = Bits<sizeof(To)>;
      const auto* __restrict bytes = static_cast<const uint8_t*>(source);
      auto* __restrict words = static_cast<Word*>(target);
      const Word one = std::bit_cast<Word>(To(1));
      for (; i < count; ++i) words[i] = one & -Word(bytes[i] != 0);
    }
  } else if constexpr (kIsHalf<To> || kIsHalf<From>) {
    float wide[kPiece];
    cast<float, From>(wide, from, count);
    return cast<To, float>(to, wide, count);
  }
  for (; i < count; ++i) to[i] = c10::convert<To>(c10::load(from + i));
}

Cast* cast_of(c10::ScalarType to, c10::ScalarType from) {
  if (to == from) return nullptr;
  Cast* found = nullptr;
  ATENPORT_DISPATCH_NUMBERS(to, "cast", [&] {
    using To = scalar_t;
    ATENPORT_DISPATCH_ALL(from, "cast", [&] {
      if constexpr (kCategory<scalar_t> <= kCategory<To>) found = cast<To, scalar_t>;
    });
  });
  TORCH_INTERNAL_ASSERT(found);
  return found;
}

}  // namespace

void for_each_cast_row(const Pointwise& call, int outputs, c10::function_ref<void(const Row&)> work,
                       int64_t shortest_line) {
  const Layout& layout = call.layout;
  if (call.stored.empty()) return for_each_row(layout, outputs, work, shortest_line);
  std::array<Cast*, kMaxOperands> casts;
  for (int k = 0; k < layout.operands; ++k) {
    const c10::ScalarType own = call.stored[k];
    casts[k] = k < outputs ? cast_of(own, call.dtype) : cast_of(call.dtype, own);
  }
  for_each_row(layout, outputs, [&](const Row& row) {
    alignas(kLine) char buffers[kMaxOperands][kPiece * sizeof(c10::complex<double>) + kLine];
    Row piece = row;
    for (int k = 0; k < outputs; ++k) piece.past_cache &= !casts[k];
    for (int64_t start = 0; start < row.count; start += kPiece) {
      piece.count = std::min(kPiece, row.count - start);
      const auto own = [&](int k) {
        return row.data[k] + (row.repeats[k] ? 0 : start * layout.size_of(k));
      };
      for (int k = 0; k < layout.operands; ++k) {
        piece.data[k] = casts[k] ? buffers[k] : own(k);
        if (!casts[k]) continue;
        if (k >= outputs) casts[k](buffers[k], own(k), row.repeats[k] ? 1 : piece.count);
        // The loop prefetches only what it reads itself.
        const int64_t bytes = row.repeats[k] ? 0 : piece.count * layout.size_of(k);
        for (int64_t at = 0; at < bytes; at += kLine) __builtin_prefetch(own(k) + bytes + at);
      }
      work(piece);
      for (int k = 0; k < outputs; ++k) {
        if (casts[k]) casts[k](own(k), buffers[k], piece.count);
      }
    }
  });
}

}  // namespace atenport::cpu
