// A row in registers can be passed over twice: for its mean, and then for its moments about that.
// Threads then merge plain sums, which they first divide by the length, so that none overflows.
#pragma once

#include <functional>

#include "common/cuda/short_rows.cuh"
#include "moments.h"
#include "variance.h"

namespace atenport::cuda {

struct ShortVariance {
  ShortRows rows;
  int64_t in, out, in_stride, out_stride;  // In bytes.
  float share, divisor;                    // 1 and the call's divisor, over the length.
};

template <class T>
__global__ void __launch_bounds__(kThreads, resident(6))
    short_variance_kernel(const __grid_constant__ ShortVariance call) {
  __shared__ float of_means[kThreads];
  __shared__ float2 of_sums[kThreads];
  const ShortRows& rows = call.rows;
  const int64_t address = call.in + rows.row() * call.in_stride;
  uint4 held[ShortRows::kSteps];
  rows.load</*Once=*/true>(held, address);
  const auto sums_about = [&](float shift) {
    float sum = 0, squares = 0;
#pragma unroll
    for (int step = 0; step < ShortRows::kSteps; ++step) {
      if (!rows.has(step)) break;
      const auto pack = bits_as<Pack<T>>(held[step]);
#pragma unroll
      for (const T element : pack.lane) {
        const float difference = static_cast<float>(element) - shift;
        sum += difference, squares += difference * difference;
      }
    }
    return float2{sum * call.share, squares * call.share};
  };

  // From the first value on, the mean of equal values is exact, however large they are. A half type
  // has the digits to spare for the mean of a sample, one value from each thread.
  const float first = rows.has(0) ? static_cast<float>(element_at<T>(address)) : 0;
  const float sample = static_cast<float>(bits_as<Pack<T>>(held[0]).lane[0]);
  const float apart =
      sizeof(T) == 2 ? __fdividef(sample - first, rows.group()) : sums_about(first).x;
  const float mean = first + merge_group(apart, rows.group(), 1, of_means, std::plus<>());

  const auto add = [](float2 a, float2 b) { return float2{a.x + b.x, a.y + b.y}; };
  const float2 sums = merge_group<false>(sums_about(mean), rows.group(), 1, of_sums, add);
  if (rows.word(0) != 0 || !rows.has(0)) return;
  element_at<T>(call.out + rows.row() * call.out_stride) =
      Moments<float>{1, mean, sums.x, sums.y}.variance(call.divisor);
}

// False if the layout does not suit.
template <class T>
bool try_short_variance(const Variance& call) {
  constexpr int64_t kSize = sizeof(T);
  const auto& [near, far] = call.kept;
  const auto& [inner, outer] = call.reduced;
  if (far.size > 1 || outer.size > 1 || inner.stride != 1) return false;
  const auto in = reinterpret_cast<int64_t>(call.in), out = reinterpret_cast<int64_t>(call.out);
  const auto rows = ShortRows::of(near.size, inner.size * kSize, in | near.stride * kSize, 1);
  if (!rows) return false;
  launch(short_variance_kernel<T>, rows->blocks(),
         ShortVariance{*rows, in, out, near.stride * kSize, near.out_stride * kSize,
                       1.0f / inner.size, static_cast<float>(call.divisor / inner.size)});
  return true;
}

}  // namespace atenport::cuda
