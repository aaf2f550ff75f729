// No two threads add to one bin, and the order of a bin's terms does not depend on the threads.
// Half types are summed in float, and rounded once.
//
//   rows     whole rows: the positions are sorted by bin, and each bin is visited once
//   patches  anything else: a thread takes some lines. A few long lines with few bins are cut into
//            parts, which have sums of their own.
#include <ATen/cpu/vec/vec.h>

#include <memory>
#include <numeric>
#include <vector>

#include "scatter/patches.h"
#include "scatter/sums.h"

namespace atenport::cpu {
namespace {

constexpr int64_t kWidestRow = 2048, kShortestPart = 1 << 16, kMostParts = 64;

template <class T>
using SumOf = std::conditional_t<c10::is_reduced_floating_point_v<T>, float, T>;

// The compiler vectorizes conversions of bfloat16, but not of half.
constexpr int64_t kLanes = at::vec::Vectorized<float>::size();

template <class T>
void add_row(SumOf<T>* __restrict sums, const T* __restrict terms, int64_t count) {
  int64_t i = 0;
  if constexpr (std::is_same_v<T, c10::Half>) {
    for (at::vec::Vectorized<float> wide; i + kLanes <= count; i += kLanes) {
      at::vec::load_fp32_from_fp16(terms + i, wide);
      (wide + wide.loadu(sums + i)).store(sums + i);
    }
  }
  for (; i < count; ++i) sums[i] = plus<T>(sums[i], SumOf<T>(terms[i]));
}

// Adds the sums to their bins, and leaves nothing in them.
template <class T>
void empty_into(int64_t bins, int64_t stride, SumOf<T>* __restrict sums, int64_t count) {
  int64_t i = 0;
  if (stride == sizeof(T)) {
    T* const row = &element<T>(bins);
    add_row(sums, row, count);
    if constexpr (std::is_same_v<T, c10::Half>) {
      for (at::vec::Vectorized<float> wide; i + 2 * kLanes <= count; i += 2 * kLanes) {
        at::vec::convert_float_half(wide.loadu(sums + i), wide.loadu(sums + i + kLanes))
            .store(row + i);
      }
    }
    for (; i < count; ++i) row[i] = T(sums[i]);
  }
  for (; i < count; ++i) {
    T& bin = element<T>(bins + i * stride);
    bin = T(plus<T>(SumOf<T>(bin), sums[i]));
  }
  std::fill_n(sums, count, kNothing<SumOf<T>>);
}

struct Term {
  int64_t bin, position;
};

// By bin, and then by position.
std::unique_ptr<Term[]> sorted_terms(const Pairing& call, const Plane& index) {
  const int64_t length = call.along.size;
  const auto bin_of = [&](int64_t i) { return checked_index(call, index.at(0, i).address); };
  auto terms = std::make_unique_for_overwrite<Term[]>(length);
  if (call.bins > 32 * length) {
    for (int64_t i = 0; i < length; ++i) terms[i] = {bin_of(i), i};
    std::sort(terms.get(), terms.get() + length, [](const Term& a, const Term& b) {
      return std::tie(a.bin, a.position) < std::tie(b.bin, b.position);
    });
    return terms;
  }
  std::vector<int64_t> places(call.bins);
  for (int64_t i = 0; i < length; ++i) ++places[bin_of(i)];
  std::exclusive_scan(places.begin(), places.end(), places.begin(), int64_t{0});
  for (int64_t i = 0; i < length; ++i) terms[places[bin_of(i)]++] = {bin_of(i), i};
  return terms;
}

// Takes the bins whose first terms are among those from `begin` to `end`.
template <class T>
void add_sorted_rows(const Patch patch, const Term* terms, int64_t begin, int64_t end) {
  const auto continues = [&](int64_t i) {
    return i > 0 && i < patch.length && terms[i].bin == terms[i - 1].bin;
  };
  while (begin < end && continues(begin)) ++begin;
  while (begin < end && continues(end)) ++end;
  alignas(64) SumOf<T> sums[kWidestRow];
  std::fill_n(sums, std::min(patch.width, kWidestRow), kNothing<SumOf<T>>);
  for (int64_t left = 0; left < patch.width; left += kWidestRow) {
    const int64_t width = std::min(kWidestRow, patch.width - left);
    const int64_t warmed = std::min<int64_t>(width * sizeof(T), kNear);
    for (int64_t i = begin; i < end; ++i) {
      if (const int64_t coming = i + kRowsAhead; coming < end) {
        prefetch(patch.dense.at(left, terms[coming].position).address, warmed);
        if (!continues(coming)) prefetch(patch.indexed.at(left, terms[coming].bin).address, warmed);
      }
      add_row(sums, &element<T>(patch.dense.at(left, terms[i].position).address), width);
      if (continues(i + 1)) continue;
      empty_into<T>(patch.indexed.at(left, terms[i].bin).address, sizeof(T), sums, width);
    }
  }
}

void add_rows(const Pairing& call) {
  if (call.checks_first) index_check_kernel.cpu(call);
  const auto add_patch = [&](const Patch& patch, int64_t) {
    const auto terms = sorted_terms(call, patch.index);
    const auto run = [&](int64_t begin, int64_t end) {
      dispatch_terms(call.dtype,
                     [&]<class T>(T) { add_sorted_rows<T>(patch, terms.get(), begin, end); });
    };
    call.bins_may_coincide ? run(0, patch.length) : for_each_range(patch.length, patch.width, run);
  };
  // Threads share out the patches if there are many, and otherwise the bins of each.
  const Patches patches{call, call.lines.dims[0].size, call.along.size};
  patches.for_each(add_patch, /*in_order=*/call.bins_may_coincide || patches.count() < 16);
}

// Terms for one bin would each wait for the last one's store, so a run is summed in a register.
template <class T, class Index>
C10_ALWAYS_INLINE void add_step(Plane sums, int64_t bins, Plane dense, Plane index, int64_t count) {
  const auto bin_of = [&](int64_t i) { return checked_index<Index>(index.at(0, i).address, bins); };
  const auto term = [&](int64_t i) { return SumOf<T>(element<T>(dense.at(0, i).address)); };
  const auto add = [&](int64_t bin, SumOf<T> value) {
    SumOf<T>& sum = element<SumOf<T>>(sums.at(0, bin).address);
    sum = plus<T>(sum, value);
  };
  int64_t i = 0;
  if (count >= 8 && (bin_of(0) == bin_of(count - 1)) & (bin_of(0) == bin_of(count / 2))) {
    SumOf<T> run = kNothing<SumOf<T>>;
    for (; i < count && bin_of(i) == bin_of(0); ++i) run = plus<T>(run, term(i));
    add(bin_of(0), run);
  }
  if (i == 0) {  // Apart, since a count that the compiler knows unrolls.
    for (; i < count; ++i) add(bin_of(i), term(i));
  }
  for (; i < count; ++i) add(bin_of(i), term(i));
}

template <class T, class Index>
void add_terms(const Pairing& call, const Patch patch, const Plane sums) {
  const int64_t bins = call.bins;
  if (runs_along(call)) {
    const LineWalk<T, Index> walk(call, /*uses_bins=*/sums.address == patch.indexed.address);
    for (int64_t line = 0; line < patch.width; ++line) {
      const Plane own = sums.at(line, 0);
      walk.run(patch, line, own, [=](Plane dense, Plane index, int64_t count) {
        add_step<T, Index>(own, bins, dense, index, count);
      });
    }
    return;
  }
  const bool is_strip = patch.index.row_stride > 2 * patch.width * patch.index.col_stride;
  for (int64_t i = 0; i < patch.length; ++i) {
    if (is_strip) patch.prefetch_row(patch.index, i + kRowsAhead);
    if (is_strip) patch.prefetch_row(patch.dense, i + kRowsAhead);
    for (int64_t line = 0; line < patch.width; ++line) {
      add_step<T, Index>(sums.at(line, 0), bins, patch.dense.at(line, i), patch.index.at(line, i),
                         1);
    }
  }
}

// The sums of one patch, packed in the order of the inner loop.
template <class T>
class Sums {
 public:
  using Sum = SumOf<T>;

  Sums(const Pairing& call, int64_t width)
      : bins_(call.bins), width_(width), along_(runs_along(call)) {
    sums_ = std::make_unique_for_overwrite<Sum[]>(count());
    std::fill_n(sums_.get(), count(), kNothing<Sum>);
  }

  Plane plane() const {
    constexpr int64_t kSize = sizeof(Sum);
    const auto address = reinterpret_cast<int64_t>(sums_.get());
    return along_ ? Plane{address, bins_ * kSize, kSize} : Plane{address, kSize, width_ * kSize};
  }

  void add(const Sums& other) {
    for (int64_t i = 0; i < count(); ++i) sums_[i] = plus<T>(sums_[i], other.sums_[i]);
  }

  void empty_into_bins(const Patch& patch) {
    const Plane bins = patch.indexed;
    for (int64_t line = 0; along_ && line < patch.width; ++line) {
      empty_into<T>(bins.at(line, 0).address, bins.row_stride, &sums_[line * bins_], bins_);
    }
    for (int64_t bin = 0; !along_ && bin < bins_; ++bin) {
      patch.prefetch_row(bins, bin + kRowsAhead);
      empty_into<T>(bins.at(0, bin).address, bins.col_stride, &sums_[bin * width_], patch.width);
    }
  }

  // For a patch with far fewer terms than bins.
  void empty_into_named_bins(const Pairing& call, const Patch patch) {
    const Plane sums = plane();
    for (int64_t line = 0; line < patch.width; ++line) {
      for (int64_t i = 0; i < patch.length; ++i) {
        const int64_t bin = checked_index(call, patch.index.at(line, i).address);
        T& total = element<T>(patch.indexed.at(line, bin).address);
        Sum& sum = element<Sum>(sums.at(line, bin).address);
        total = T(plus<T>(Sum(total), std::exchange(sum, kNothing<Sum>)));
      }
    }
  }

 private:
  int64_t count() const { return bins_ * width_; }

  int64_t bins_, width_;
  bool along_;
  std::unique_ptr<Sum[]> sums_;
};

template <class T>
void add_patches(const Pairing& call) {
  const int64_t length = call.along.size, bins = call.bins, lines = call.lines.dims[0].size;
  const bool along = runs_along(call);
  const int64_t strip = kStripBytes / sizeof(SumOf<T>);
  const int64_t wanted = kPatch / std::max(length, bins);
  const int64_t width = std::min(lines, std::max(wanted, along ? 1 : strip));
  const auto add = [&](const Patch& patch, const Plane& sums) {
    call.has_narrow_indices ? add_terms<T, int32_t>(call, patch, sums)
                            : add_terms<T, int64_t>(call, patch, sums);
  };

  const Patches whole{call, width, length};
  const int64_t shortest = std::max(kShortestPart / width, 8 * bins);
  const int64_t parts = std::min(length / shortest, kMostParts / whole.count());
  if (parts > 1) {
    const Patches patches{call, width, ceil_div(length, parts)};
    std::vector<std::optional<Sums<T>>> sums(patches.count());
    patches.for_each([&](const Patch& patch, int64_t number) {
      add(patch, sums[number].emplace(call, width).plane());
    });
    for (int64_t first = 0; first < patches.count(); first += patches.parts()) {
      for (int64_t i = 1; i < patches.parts(); ++i) sums[first]->add(*sums[first + i]);
      sums[first]->empty_into_bins(patches[first]);
    }
    return;
  }
  if (call.checks_first) index_check_kernel.cpu(call);
  // The bins of a strip would lie in few sets of the cache. Packed sums do not.
  const bool packs = !std::is_same_v<T, SumOf<T>> ||
                     (!along && width < lines && bins >= 64 && reaches_most_bins(call, width));
  const bool is_sparse = 8 * length < bins;
  const auto run = [&](int64_t begin, int64_t end) {
    std::optional<Sums<T>> sums;
    if (packs) sums.emplace(call, width);
    for (int64_t number = begin; number < end; ++number) {
      const Patch patch = whole[number];
      add(patch, packs ? sums->plane() : patch.indexed);
      if (!packs) continue;
      is_sparse ? sums->empty_into_named_bins(call, patch) : sums->empty_into_bins(patch);
    }
  };
  call.bins_may_coincide ? run(0, whole.count())
                         : for_each_range(whole.count(), width * length, run);
}

void scatter_add(const Pairing& given) {
  const Pairing call = in_real_numbers(given);
  if (has_whole_rows(call.lines) && call.lines.dims[0].size >= 16) return add_rows(call);
  dispatch_terms(call.dtype, [&]<class T>(T) { add_patches<T>(call); });
}

}  // namespace

ATENPORT_KERNEL(scatter_add_kernel, cpu, scatter_add);

}  // namespace atenport::cpu
