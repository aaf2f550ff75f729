// What the CPU loops share: reading indices, and cutting a call into patches for the threads.
#pragma once

#include <algorithm>

#include "common/cpu/tiles.h"
#include "scatter/scatter.h"

namespace atenport::cpu {

constexpr int64_t kRowsAhead = 8;  // How far ahead rows are prefetched.
constexpr int64_t kPatch = 1 << 14, kStripBytes = 128, kMostPacked = 4 << 20;

[[noreturn]] void refuse_index(int64_t index, int64_t bins);

template <class Index>
int64_t checked_index(int64_t address, int64_t bins) {
  const int64_t index = element<Index>(address);
  if (C10_UNLIKELY(uint64_t(index) >= uint64_t(bins))) refuse_index(index, bins);
  return index;
}

// For a loop that reads one index for a whole row.
inline int64_t checked_index(const Pairing& call, int64_t address) {
  return call.has_narrow_indices ? checked_index<int32_t>(address, call.bins)
                                 : checked_index<int64_t>(address, call.bins);
}

// `length` positions of each of `width` neighbouring lines. In its planes, a row is one position,
// or for the indexed tensor one bin.
struct Patch {
  int64_t width, length;
  Plane dense, index, indexed;

  void prefetch_row(const Plane& plane, int64_t row) const {
    if (plane.col_stride > kLine) return;
    prefetch(plane.at(0, row).address, (width - 1) * plane.col_stride + 1);
  }
};

// Patches of at most `width` by `length`. The parts of the same lines have consecutive numbers.
struct Patches {
  const Pairing& call;
  int64_t width, length;

  int64_t parts() const { return ceil_div(call.along.size, length); }
  int64_t strips() const { return ceil_div(call.lines.dims[0].size, width); }
  int64_t count() const {
    return call.lines.numel() / call.lines.dims[0].size * strips() * parts();
  }

  Patch operator[](int64_t number) const {
    const Dim &across = call.lines.dims[0], &along = call.along;
    const int64_t strip = number / parts(), begin = number % parts() * length;
    const int64_t left = strip % strips() * width;
    const PerOperand address = call.lines.address_of(strip / strips() * across.size + left);
    const auto plane = [&](int k) { return Plane{address[k], across.stride[k], along.stride[k]}; };
    return {std::min(width, across.size - left), std::min(length, along.size - begin),
            plane(kDense).at(0, begin), plane(kIndex).at(0, begin), plane(kIndexed)};
  }

  // Calls `work(patch, number)` from several threads, unless `in_order`.
  template <class Work>
  void for_each(const Work& work, bool in_order = false) const {
    const auto run = [&](int64_t begin, int64_t end) {
      for (int64_t number = begin; number < end; ++number) work((*this)[number], number);
      finish_past_cache();
    };
    const int64_t elements = std::min(width, call.lines.dims[0].size) * length;
    in_order ? run(0, count()) : for_each_range(count(), elements, run);
  }
};

// Whether the inner loop should run along `dim`.
inline bool runs_along(const Pairing& call) {
  return (call.is_along_fastest() && call.along.size >= 4) || call.lines.dims[0].size == 1;
}

// Whether a line reaches most cache lines of its bins, and those of `width` lines fit in the cache.
inline bool reaches_most_bins(const Pairing& call, int64_t width) {
  const int64_t bytes = call.bins * call.lines.item_size;
  return bytes <= call.along.size * kLine / 2 && bytes * width <= kMostPacked;
}

constexpr int64_t kStep = 16;

// Runs along lines in steps, and prefetches what the hardware would fetch late or not at all.
template <class T, class Index>
class LineWalk {
 public:
  // With `uses_bins`, the loop reads or writes the indexed tensor itself.
  LineWalk(const Pairing& call, bool uses_bins) : bins_(call.bins) {
    const PerOperand& stride = call.along.stride;
    is_dense_ = stride[kDense] == sizeof(T) && stride[kIndex] == sizeof(Index);
    if (uses_bins && stride[kIndexed] == sizeof(T) && reaches_most_bins(call, 1)) {
      warmed_per_step_ = ceil_div(bins_ * sizeof(T), ceil_div(call.along.size, kStep));
    }
  }

  // Calls `step(dense, index, count)` on each piece of one line. Meanwhile it prefetches the next
  // line's bins, or else those of `bins` that the coming indices name.
  template <class Step>
  C10_ALWAYS_INLINE void run(const Patch& patch, int64_t line, const Plane bins,
                             const Step& step) const {
    const Plane dense = patch.dense.at(line, 0), index = patch.index.at(line, 0);
    const int64_t length = patch.length, per_step = warmed_per_step_;
    const bool bins_are_far = bins_ * bins.row_stride > kMostPacked / 4 && !per_step;
    int64_t i = 0, warmed = patch.indexed.at(line + 1, 0).address;
    for (const bool is_dense = is_dense_; is_dense && i + kStep <= length; i += kStep) {
      const Plane own_dense{dense.address + i * int64_t{sizeof(T)}, 0, sizeof(T)};
      const Plane own_index{index.address + i * int64_t{sizeof(Index)}, 0, sizeof(Index)};
      __builtin_prefetch(own_dense.row(kStreamAhead));
      __builtin_prefetch(own_index.row(kStreamAhead));
      __builtin_prefetch(own_index.row(kStreamAhead + kStep / 2));
      for (int64_t byte = 0; byte < per_step; byte += kLine) {
        __builtin_prefetch(&element<char>(warmed + byte));
      }
      warmed += per_step;
      if (bins_are_far && i + 4 * kStep <= length) {
        const auto coming = [&](int64_t j) {
          return int64_t{element<Index>(own_index.at(0, 3 * kStep + j).address)};
        };
        const bool look_sorted = uint64_t(coming(kStep - 1) - coming(0)) < kStep;
        for (int64_t j = 0; !look_sorted && j < kStep; ++j) __builtin_prefetch(bins.row(coming(j)));
      }
      step(own_dense, own_index, kStep);
    }
    step(dense.at(0, i), index.at(0, i), length - i);
  }

 private:
  static constexpr int64_t kStreamAhead = 256;

  int64_t bins_, warmed_per_step_ = 0;
  bool is_dense_;
};

}  // namespace atenport::cpu
