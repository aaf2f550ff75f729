// Plans a selection from these steps:
//
//   maxima   Cuts a long slice into groups. Its best k elements lie in the k groups with the best
//            maxima, so two far smaller selections remain: of those groups, and then within them.
//   threads  a k of up to 8, from one of very many short slices
//   warps    a small k, from a short slice or from one of many
//   blocks   a k that fits in shared memory. Long slices are cut into parts, whose winners meet.
//   grids    any larger k
#include <c10/cuda/CUDACachingAllocator.h>

#include "topk/grids.cuh"
#include "topk/maxima.cuh"
#include "topk/topk.h"
#include "topk/warps.cuh"

namespace atenport::cuda {
namespace {

constexpr int64_t kSharedOfAnyCard = 48 << 10;

// The allocator reuses it only for later work on the same stream.
c10::DataPtr scratch(int64_t bytes) {
  return c10::cuda::CUDACachingAllocator::get()->allocate(bytes);
}

// The slices of one step: the op's input, or the maxima of an earlier step.
struct Slices {
  Layout starts;
  int64_t stride, length;
  std::optional<c10::ScalarType> dtype;  // Maxima are keys, and have none.
  bool largest;

  int64_t size() const { return starts.item_size; }
  bool are_rows() const { return stride == size(); }

  template <class Key>
  Order<Key> order() const {
    return dtype ? Order<Key>::of(*dtype, largest) : Order<Key>{};
  }

  template <class Key>
  Elements<Key> elements() const {
    return {Walk(starts, kInput), stride, Key(length), int(size()), order<Key>()};
  }

  // Whether neighbouring slices fill aligned 16-byte words.
  bool fill_words() const {
    const Dim& across = starts.dims[0];
    int64_t offsets = starts.address[kInput] | stride | across.size * size();
    for (size_t d = 1; d < starts.dims.size(); ++d) offsets |= starts.dims[d].stride[kInput];
    return across.stride[kInput] == size() && offsets % 16 == 0;
  }
};

// The log of a group's length, or 0 if groups do not pay. It balances the two selections.
int group_bits_for(const Slices& slices, int64_t k) {
  const int least = slices.are_rows() ? kWordsPerThread * 16 / slices.size() : kRowsAtOnce;
  // Short groups of rows are read less efficiently, and long ones of columns waste more sectors.
  const int ratio_bits = std::bit_width<uint64_t>(slices.length / k) - 1;
  const int bits = slices.are_rows() ? ratio_bits / 2 + (ratio_bits >= 10)
                                     : ratio_bits / 2 - (slices.size() > 2);
  const int64_t balanced = int64_t{1} << std::max(bits, 0);
  const int group = std::clamp<int64_t>(balanced, least, 32 * least);
  const int64_t numel = slices.length * slices.starts.numel();
  const bool is_long = slices.length > 32768 || (slices.length >= 2048 && numel >= 1 << 21);
  // Maxima are in L2 already, so groups of them save less.
  const bool shrinks =
      slices.length >= (slices.dtype ? 4 : 16) * k * group && numel / group < kMaxNumel;
  return is_long && shrinks ? std::countr_zero<unsigned>(group) : 0;
}

// Returns the maxima as slices, whose memory is `keys`.
Slices find_maxima(const Slices& slices, int group_bits, c10::DataPtr& keys) {
  const int64_t size = slices.size(), count = slices.starts.numel();
  int64_t offsets = slices.starts.address[kInput];
  for (const Dim& dim : slices.starts.dims) offsets |= dim.size > 1 ? dim.stride[kInput] : 0;
  const int64_t most_skew = slices.are_rows() && offsets % 16 ? 16 / size - 1 : 0;
  const int64_t groups = ceil_div(slices.length + most_skew, int64_t{1} << group_bits);
  keys = scratch(count * groups * size);
  dispatch_by_size(size, [&]<class T>(T) {
    if constexpr (sizeof(T) <= 8) {
      const auto run = [&](auto kernel, int64_t inner, int64_t outer, int64_t team) {
        const Maxima<T> call{Walk(slices.starts, kInput),
                             slices.stride,
                             slices.length,
                             slices.order<typename Maxima<T>::Key>(),
                             slices.dtype.value_or(c10::kByte),
                             slices.largest,
                             group_bits,
                             Divider(inner),
                             uint32_t(inner * outer),
                             static_cast<T*>(keys.get())};
        launch(kernel, ceil_div(inner * outer * team, kThreads), call);
      };
      if (slices.are_rows()) {
        run(row_maxima_kernel<T>, groups, count, (1 << group_bits) / (kWordsPerThread * kWide<T>));
      } else if (slices.fill_words()) {
        run(column_maxima_kernel<T, kWide<T>>, count / kWide<T>, groups, 1);
      } else {
        run(column_maxima_kernel<T, 1>, count, groups, 1);
      }
    }
  });
  Layout starts{1, size, {reinterpret_cast<int64_t>(keys.get())}};
  starts.dims.push_back({count, {slices.are_rows() ? groups * size : size}});
  return {starts, slices.are_rows() ? size : count * size, groups, std::nullopt, true};
}

template <class Entry>
class Planner {
 public:
  Planner(int64_t slices, int64_t k) : slices_(slices), k_(k), processors_(processors()) {}

  void select(const Slices& slices, const Sink<Entry>& sink) const {
    Source<Entry> source{slices.elements<Word<Entry>>(), Word<Entry>(slices.length)};
    const int group_bits = group_bits_for(slices, k_);
    if (!group_bits) return select(source, sink);
    c10::DataPtr keys;
    const Slices maxima = find_maxima(slices, group_bits, keys);
    const Lists best_groups(slices_ * k_);
    select(maxima, best_groups.sink());
    source.count = k_ << group_bits;
    source.groups = best_groups.data();
    source.groups_in_slice = maxima.length;
    source.group_bits = group_bits;
    select(source, sink);
  }

 private:
  static constexpr int64_t kMostHeld = kHeldPerThread * kMostThreads<Entry>;
  static constexpr int64_t kLargestTile = kLoads * kMostThreads<Entry>;

  struct Lists {
    c10::DataPtr memory;

    explicit Lists(int64_t entries) : memory(scratch(entries * sizeof(Entry))) {}
    Entry* data() const { return static_cast<Entry*>(memory.get()); }
    Sink<Entry> sink() const { return {data()}; }
    Source<Entry> source(const Source<Entry>& of, int64_t count) const {
      return {of.elements, Word<Entry>(count), data()};
    }
  };

  void select(const Source<Entry>& source, const Sink<Entry>& sink) const {
    const int64_t count = source.count;
    const bool are_many = slices_ >= (k_ <= 8 ? 4 : 16) * processors_;
    const bool are_very_many = slices_ >= 128 * processors_;
    // A thread reads a row's sectors piecemeal, where neighbours share those of columns.
    const bool are_rows = source.elements.stride == source.elements.size;
    if (k_ <= kLoads && are_very_many && count <= (are_rows ? 64 : 256)) {
      const ByThreads<Entry> call{source, sink, uint32_t(slices_), uint32_t(k_)};
      return launch(threads_kernel<Entry>, ceil_div(slices_, kThreads), call);
    }
    // A warp takes one step for each rank, and a wider entry makes that slower.
    const bool is_short = count <= 2 * kWarpTile;
    const int64_t most_ranks = are_many && (is_short || sizeof(Entry) == 4) ? 128 : 64;
    if (k_ <= most_ranks && (is_short || are_many)) {
      return by_warps(source, sink);
    }
    const bool needs_parts = slices_ < processors_ && count > 4 * kLargestTile;
    if (k_ > (needs_parts ? kMostHeld / 2 : kMostHeld)) {
      return count > k_ + k_ / 2 ? by_grid(source, sink) : by_merging(source, sink);
    }
    if (!needs_parts) return by_blocks(parts_of(source, count), sink, k_, /*sorts=*/true);
    const int64_t least = std::max({kLargestTile, 8 * k_, count * slices_ / processors_ + 1});
    const Parts<Entry> parts = parts_of(source, ceil_div(least, kLargestTile) * kLargestTile);
    const int64_t winners = parts.per_slice.divisor * k_;
    const Lists lists(slices_ * winners);
    by_blocks(parts, lists.sink(), k_, /*sorts=*/false);
    select(lists.source(source, winners), sink);
  }

  static Parts<Entry> parts_of(const Source<Entry>& source, int64_t length) {
    return {source, Divider(ceil_div(source.count, length)), Word<Entry>(length)};
  }

  // The empty digit above the first.
  static Digit digits_of(const Source<Entry>& source) {
    constexpr int kBits = 8 * sizeof(Entry);
    const int distance_bits = std::bit_width(source.elements.length);
    return {kBits - 8 * source.elements.size, distance_bits, kBits, 0};
  }

  void by_warps(const Source<Entry>& source, const Sink<Entry>& sink) const {
    const ByWarps<Entry> call{source, sink, uint32_t(slices_), uint32_t(k_)};
    const int64_t bytes = call.shared_entries() * sizeof(Entry);
    const int warps = std::bit_floor<uint32_t>(std::min<int64_t>(kSharedOfAnyCard / bytes, 8));
    launch(warps_kernel<Entry>, ceil_div(slices_, warps), call, warps * bytes, 32 * warps);
  }

  void by_blocks(const Parts<Entry>& parts, const Sink<Entry>& sink, int64_t k, bool sorts) const {
    const int64_t blocks = slices_ * parts.per_slice.divisor;
    // Where there are many blocks, small ones wait less at their barriers.
    const int64_t most = blocks >= 4 * processors_ ? 128 : kMostThreads<Entry>;
    const int64_t for_loads = std::min(ceil_div(parts.length, kLoads), most);
    const int64_t wanted =
        std::bit_ceil<uint64_t>(std::max({for_loads, ceil_div(k, 2), int64_t{64}}));
    const int threads = std::min<int64_t>(wanted, kMostThreads<Entry>);
    const uint32_t sorted = sorts ? std::bit_ceil<uint64_t>(std::max<int64_t>(k, 64)) : 0;
    const ByBlocks<Entry> call{parts, sink, digits_of(parts.source), uint32_t(k), sorted};
    launch(blocks_kernel<Entry>, blocks, call, kHeldPerThread * threads * sizeof(Entry), threads);
  }

  void by_grid(const Source<Entry>& source, const Sink<Entry>& sink) const {
    constexpr int64_t kTile = kLoads * kThreads;
    const int64_t tiles = ceil_div(source.count * slices_, 8 * processors_ * kTile);
    const Parts<Entry> parts = parts_of(source, std::max<int64_t>(tiles, 2) * kTile);
    const int64_t blocks = slices_ * parts.per_slice.divisor;
    const Lists lists(slices_ * k_);
    const c10::DataPtr searches = scratch(slices_ * sizeof(Search<Entry>));
    C10_CUDA_CHECK(cudaMemsetAsync(searches.get(), 0, slices_ * sizeof(Search<Entry>),
                                   c10::cuda::getCurrentCUDAStream()));
    ByGrid<Entry> call{parts, static_cast<Search<Entry>*>(searches.get()), digits_of(source),
                       uint64_t(k_), lists.data()};
    while (call.digit.shift > 0) {
      call.digit.advance(kGridDigitBits);
      launch(digit_kernel<Entry>, blocks, call);
    }
    launch(collect_kernel<Entry>, blocks, call);
    select(lists.source(source, k_), sink);
  }

  // Sorts all candidates. There are more than one block can hold.
  void by_merging(const Source<Entry>& source, const Sink<Entry>& sink) const {
    const Parts<Entry> parts = parts_of(source, kMostHeld);
    const int64_t count = parts.per_slice.divisor * kMostHeld;
    Lists runs(slices_ * count), merged(count > 2 * kMostHeld ? slices_ * count : 0);
    by_blocks(parts, runs.sink(), kMostHeld, /*sorts=*/true);
    for (int64_t run = kMostHeld; run < count; run *= 2) {
      const bool is_last = 2 * run >= count;
      const Merge<Entry> call{runs.data(), is_last ? sink : merged.sink(),
                              Divider(count / kThreads), run, is_last ? k_ : count};
      launch(merge_kernel<Entry>, slices_ * count / kThreads, call);
      std::swap(runs, merged);
    }
  }

  int64_t slices_, k_;
  int processors_;
};

template <class Entry>
void select_with(const Selection& call, const Layout& layout) {
  const Slices input{layout, call.along.stride[kInput], call.along.size, call.dtype, call.largest};
  const Sink<Entry> results{nullptr,
                            input.elements<Word<Entry>>(),
                            Walk(layout, kValues),
                            Walk(layout, kIndices),
                            call.along.stride[kValues],
                            call.along.stride[kIndices]};
  Planner<Entry>(layout.numel(), call.k).select(input, results);
}

void select_best(const Selection& call) {
  const int64_t length = call.along.size, size = call.slices.item_size;
  call.slices.split(std::max<int64_t>(kMaxNumel / length, 1), kMaxDims, [&](const Layout& layout) {
    if (size <= 2 && length < 1 << 16) return select_with<uint32_t>(call, layout);
    if (size <= 4 && length <= kMaxNumel) return select_with<uint64_t>(call, layout);
    select_with<Entry128>(call, layout);
  });
}

}  // namespace

ATENPORT_KERNEL(selection_kernel, cuda, select_best);

}  // namespace atenport::cuda
