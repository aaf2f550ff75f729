// Sixteen bfloat16s as two vectors of floats, for loops that care which element is in which lane.
// A bfloat16 is the top of a float, so the even ones need only a shift, and the odd ones a mask.
#pragma once

#include <c10/util/BFloat16.h>

#include "common/cpu/cache.h"

namespace atenport::cpu {

struct Pairs {
  static constexpr int64_t kLanes = 8, kSize = 2 * kLanes;
  typedef float Floats __attribute__((vector_size(4 * kLanes)));
  typedef uint32_t Words __attribute__((vector_size(4 * kLanes)));
  typedef int32_t Mask __attribute__((vector_size(4 * kLanes)));

  Floats even, odd;

  static C10_ALWAYS_INLINE Pairs load(const c10::BFloat16* data) {
    Words words;
    std::memcpy(&words, data, sizeof(words));
    return {Floats(words << 16), Floats(words & 0xFFFF0000)};
  }

  static C10_ALWAYS_INLINE Pairs of(const double* data) {
    const Floats low = floats_of(data), high = floats_of(data + kLanes);
    return {pick<0, 2, 4, 6, 8, 10, 12, 14>(low, high), pick<1, 3, 5, 7, 9, 11, 13, 15>(low, high)};
  }

  static C10_ALWAYS_INLINE Floats floats_of(const double* data) {
#ifdef __AVX__  // GCC takes a vector of eight doubles through memory.
    return Floats(_mm256_set_m128(_mm256_cvtpd_ps(_mm256_loadu_pd(data + 4)),
                                  _mm256_cvtpd_ps(_mm256_loadu_pd(data))));
#else
    Floats values;
    for (int j = 0; j < kLanes; ++j) values[j] = data[j];
    return values;
#endif
  }

  // Lanes 0 to 7 are a's, and 8 to 15 are b's.
  template <int... Lane>
  static C10_ALWAYS_INLINE Floats pick(Floats a, Floats b) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Lane...);
#else
    return __builtin_shuffle(a, b, Mask{Lane...});
#endif
  }

  C10_ALWAYS_INLINE void store(c10::BFloat16* data, bool past_cache) const {
    const Words words = rounded(even) >> 16 | (rounded(odd) & 0xFFFF0000);
    past_cache ? store_past_cache<sizeof(words)>(data, &words)
               : void(std::memcpy(static_cast<void*>(data), &words, sizeof(words)));
  }

  // Whether stores from `data` on could go past the cache.
  static bool fill_lines(const c10::BFloat16* data, int64_t count) {
    return (reinterpret_cast<int64_t>(data) | count * sizeof(*data)) % kLine == 0;
  }

  static C10_ALWAYS_INLINE Floats magnitudes(Floats values) {
    return Floats(Words(values) & 0x7FFFFFFF);
  }

  static C10_ALWAYS_INLINE bool all(Mask mask) {
#ifdef __AVX__
    return _mm256_movemask_ps(__m256(mask)) == 0xFF;
#else
    return mask[0] & mask[1] & mask[2] & mask[3] & mask[4] & mask[5] & mask[6] & mask[7];
#endif
  }

 private:
  // To nearest even in the top half. A NaN must come from a bfloat16 or from arithmetic: its low
  // half is then 0, so nothing carries out of it.
  static C10_ALWAYS_INLINE Words rounded(Floats values) {
    const Words bits = Words(values);
    return bits + 0x7FFF + (bits >> 16 & 1);
  }
};

}  // namespace atenport::cpu
