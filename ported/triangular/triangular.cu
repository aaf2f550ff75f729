// Elements are only moved or zeroed, so there is one kernel for each element size. What is zeroed
// is never read, and in place a word that is all kept is never written.
#include "common/bits.h"
#include "common/cuda/patches.cuh"
#include "common/cuda/tiles.cuh"
#include "common/cuda/words.cuh"
#include "common/overlap.h"
#include "triangular.h"

namespace atenport::cuda {

// Only a height's sign matters, so a far one can be brought into 32 bits.
__device__ __forceinline__ int narrowed(int64_t height) {
  return max(min(height, int64_t{1} << 20), -(int64_t{1} << 20));
}

// One bit for each of `count` lanes that is kept, when the height changes by `slope` per lane.
__device__ __forceinline__ uint32_t kept_lanes(int height, int slope, int count) {
  const uint32_t all = (1u << count) - 1;
  if (slope > 0) return all & all << min(max(-height, 0), count);
  if (slope < 0) return (1u << min(max(height + 1, 0), count)) - 1;
  return height >= 0 ? all : 0;
}

template <class T>
__device__ __forceinline__ Pack<T> masked(Pack<T> pack, uint32_t kept) {
  if (kept == (1u << kWide<T>)-1) return pack;
#pragma unroll
  for (int j = 0; j < kWide<T>; ++j) pack.lane[j] = kept >> j & 1 ? pack.lane[j] : T{};
  return pack;
}

// Takes tiles from both ends in turn. Those at one end are all zeroed and those at the other all
// kept, and memory is busiest when both kinds run together.
__device__ __forceinline__ uint32_t from_both_ends() {
  return blockIdx.x % 2 ? gridDim.x - 1 - blockIdx.x / 2 : blockIdx.x / 2;
}

struct WordTriangle {
  uint4* out;
  const uint4* self;
  int64_t corner;  // The height of each matrix's first element.
  int words, across, down;
  Divider words_per_row, rows;
  bool in_place;
};

// For dense matrices whose rows are whole words.
template <class T>
__global__ void __launch_bounds__(kThreads)
    words_kernel(const __grid_constant__ WordTriangle call) {
  const int word = blockIdx.x * kThreads + threadIdx.x;
  if (word >= call.words) return;
  const auto [row, place] = call.words_per_row.divmod(word);
  const int rise = int(call.rows.mod(row)) * call.down + int(place) * kWide<T> * call.across;
  const uint32_t kept = kept_lanes(narrowed(call.corner + rise), call.across, kWide<T>);
  if (call.in_place && kept == (1u << kWide<T>)-1) return;
  const Pack<T> pack = masked(bits_as<Pack<T>>(kept ? call.self[word] : uint4{}), kept);
  __stwb(call.out + word, bits_as<uint4>(pack));
}

// The output and self are dense and aligned. False if their shape does not suit.
template <class T>
bool launch_words(const Layout& layout, bool in_place) {
  constexpr int64_t kLongRow = 1024;  // In words. From here on, tiles skip what is kept sooner.
  const auto& dims = layout.dims;
  const Dim cols = dims[0], rows = dims.size() > 1 ? dims[1] : Dim{};
  const auto is_level = [](const Dim& dim) { return dim.stride[kHeight] == 0; };
  const bool are_alike = dims.size() <= 2 || std::all_of(dims.begin() + 2, dims.end(), is_level);
  const int64_t per_row = cols.size / kWide<T>;
  if (cols.size % kWide<T> || !are_alike || (in_place && per_row >= kLongRow)) return false;
  const WordTriangle call{reinterpret_cast<uint4*>(layout.address[kOut]),
                          reinterpret_cast<const uint4*>(layout.address[kSelf]),
                          layout.address[kHeight],
                          int(layout.numel() / kWide<T>),
                          int(cols.stride[kHeight]),
                          int(rows.stride[kHeight]),
                          Divider(per_row),
                          Divider(rows.size),
                          in_place};
  launch(words_kernel<T>, ceil_div(call.words, kThreads), call);
  return true;
}

// Starts the load of a slot from an operand that is not staged.
template <class T, bool Aligned>
__device__ __forceinline__ void start_direct(Load<T, Aligned>& load, const Plane& plane,
                                             int64_t origin, const TileSlot& slot) {
  const int64_t row = origin + slot.row * plane.row_stride;
  if (plane.col_stride == 0) {
    load.start_repeated(row);
  } else {
    load.start(plane.walk, row + int64_t{slot.col} * static_cast<int>(sizeof(T)));
  }
}

struct TiledTriangle {
  Tiles tiles;
  Plane self, heights;
  bool in_place;
};

template <class T, bool Aligned>
__global__ void __launch_bounds__(kThreads, resident(Aligned ? 5 : 4))
    tiled_kernel(const __grid_constant__ TiledTriangle call) {
  extern __shared__ uint4 shared[];
  const Tiles& tiles = call.tiles;
  const Tile tile = tiles.at(call.in_place ? from_both_ends() : blockIdx.x);
  const int across = call.heights.col_stride, down = call.heights.row_stride;
  const int left = (tile.first_slot - !Aligned) * kWide<T>;
  const int corner = narrowed(tile.origin(call.heights) + int64_t{left} * across);
  const int width = across * ((1 << tiles.width_log2) + !Aligned) * kWide<T>;
  const int depth = down * (kTileSlots >> tiles.width_log2);
  if (call.in_place && corner + min(width, 0) + min(depth, 0) >= 0) return;
  const bool any_kept = corner + max(width, 0) + max(depth, 0) >= 0;

  const int64_t output = tile.origin(tiles.output);
  auto slot_at = [&](int step) { return tiles.slot<T, Aligned>(tile, output, step); };
  auto kept_in = [&](const TileSlot& slot) {
    return kept_lanes(corner + slot.row * down + (slot.col - left) * across, across, kWide<T>);
  };
  if (!any_kept) {
#pragma unroll
    for (int step = 0; step < kTileSteps; ++step) store(slot_at(step), Pack<T>{});
  } else if (Aligned && call.self.transposed) {
    Staged<T>::fetch(shared, tiles, tile, call.self);
    await_copies();
#pragma unroll
    for (int step = 0; step < kTileSteps; ++step) {
      const TileSlot slot = slot_at(step);
      if (slot.count <= 0) continue;
      store(slot, masked(Staged<T>::read(shared, tile, call.self, slot), kept_in(slot)));
    }
  } else {
    const int64_t self = tile.origin(call.self);
    const uint32_t unchanged = call.in_place ? (1u << kWide<T>)-1 : ~0u;
    Load<T, Aligned> loads[kTileSteps];
#pragma unroll
    for (int step = 0; step < kTileSteps; ++step) {
      const TileSlot slot = slot_at(step);
      const uint32_t kept = kept_in(slot);
      if (slot.count > 0 && kept && kept != unchanged) {
        start_direct(loads[step], call.self, self, slot);
      }
    }
#pragma unroll
    for (int step = 0; step < kTileSteps; ++step) {
      const TileSlot slot = slot_at(step);
      const uint32_t kept = kept_in(slot);
      if (slot.count > 0 && kept != unchanged) store(slot, masked(loads[step].finish(), kept));
    }
  }
}

struct PatchedTriangle {
  Patches patches;
  Window self;
  Walk heights;
  int across, down;
};

template <class T>
__global__ void __launch_bounds__(kThreads)
    patched_kernel(const __grid_constant__ PatchedTriangle call) {
  extern __shared__ uint4 shared[];
  const Patch patch = call.patches.at<T>(blockIdx.x);
  const int corner = narrowed(call.heights.at(patch.first).address);
  const int highest = corner + max(call.across, 0) * patch.cols + max(call.down, 0) * patch.rows;
  if (highest + Patches::kSpill < 0) return call.patches.zero_around<T>(patch);
  const char* origin = call.self.fetch<T>(shared, patch);
  await_copies();
  call.patches.write<T>(patch, [&](int row, int col) {
    const bool kept = corner + row * call.down + col * call.across >= 0;
    return kept ? call.self.read<T>(origin, row, col) : T{};
  });
}

struct FlatTriangle {
  Walk out, self, heights;
  int numel;
  bool in_place;
};

// For dense batches of small matrices, where one word can span several rows.
template <class T>
__global__ void __launch_bounds__(kThreads)
    dense_kernel(const __grid_constant__ FlatTriangle call) {
  const uint32_t unchanged = call.in_place ? (1u << kWide<T>)-1 : ~0u;
  auto slot_at = [&](int step) {
    return slot_of_run<T>(call.out.begin, call.numel,
                          (blockIdx.x * kTileSteps + step) * kThreads + threadIdx.x);
  };
  uint32_t kept[kTileSteps] = {};
  uint4 words[kTileSteps] = {};
#pragma unroll
  for (int step = 0; step < kTileSteps; ++step) {
    const Slot slot = slot_at(step);
    for (int done = 0; done < slot.count;) {
      const Position row = call.heights.at(slot.col + done);
      const int count = min(slot.count - done, static_cast<int>(row.run));
      kept[step] |= kept_lanes(narrowed(row.address), call.heights.stride[0], count) << done;
      done += count;
    }
    if (kept[step] && kept[step] != unchanged) {
      words[step] = load_word<T>(call.self, call.self.begin + slot.address - call.out.begin);
    }
  }
#pragma unroll
  for (int step = 0; step < kTileSteps; ++step) {
    if (kept[step] == unchanged) continue;
    store(slot_at(step), masked(bits_as<Pack<T>>(words[step]), kept[step]));
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    strided_kernel(const __grid_constant__ FlatTriangle call) {
  const int first = blockIdx.x * kTileSteps * kThreads + threadIdx.x;
  bool writes[kTileSteps];
  T values[kTileSteps] = {};
#pragma unroll
  for (int step = 0; step < kTileSteps; ++step) {
    const int index = first + step * kThreads;
    const bool kept = index < call.numel && call.heights.at(index).address >= 0;
    writes[step] = index < call.numel && !(kept && call.in_place);
    if (kept && !call.in_place) values[step] = element_at<T>(call.self.at(index).address);
  }
#pragma unroll
  for (int step = 0; step < kTileSteps; ++step) {
    if (writes[step]) element_at<T>(call.out.at(first + step * kThreads).address) = values[step];
  }
}

template <class T>
void launch_triangle(const Layout& layout, bool in_place) {
  const bool dense =
      words_of(layout, kOut) == Words::kDense && words_of(layout, kSelf) == Words::kDense;
  if (dense && launch_words<T>(layout, in_place)) return;
  const bool overlaps = in_place && output_may_overlap_itself(layout);
  // Few narrow tiles meet the diagonal, so most are all kept or all zeroed.
  const auto tiling = Tiling::of(layout, 2, /*width_log2=*/6);
  if (tiling && !overlaps && !(dense && layout.dims[0].size < 32 * kWide<T>)) {
    const TiledTriangle call{tiling->tiles, tiling->plane(kSelf), tiling->plane(kHeight), in_place};
    auto* kernel = tiling->aligned ? tiled_kernel<T, true> : tiled_kernel<T, false>;
    return launch(kernel, tiling->blocks, call, tiling->transposes * kTileBytes);
  }
  if (auto patching = Patching::of(layout, 2); patching && !overlaps) {
    const auto& dims = patching->layout.dims;
    const PatchedTriangle call{patching->patches,
                               patching->add_window(kSelf),
                               {patching->layout, kHeight},
                               int(dims[0].stride[kHeight]),
                               int(dims[1].stride[kHeight])};
    return launch(patched_kernel<T>, patching->blocks, call, patching->shared_bytes);
  }
  const FlatTriangle call{
      {layout, kOut}, {layout, kSelf}, {layout, kHeight}, int(layout.numel()), in_place};
  const int64_t blocks = ceil_div(call.numel, kTileSlots * (dense ? kWide<T> : 1));
  launch(dense ? dense_kernel<T> : strided_kernel<T>, blocks, call);
}

void triangle(const Triangle& call) {
  for_each_launch(call.layout, [&](const Layout& layout) {
    dispatch_by_size(layout.item_size,
                     [&](auto zero) { launch_triangle<decltype(zero)>(layout, call.in_place); });
  });
}

ATENPORT_KERNEL(triangle_kernel, cuda, triangle);

}  // namespace atenport::cuda
