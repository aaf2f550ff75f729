// Elements are only moved, so there is one kernel for each element size. A mask that is constant
// along the rows moves them whole; the other layouts are those of common/cuda/loops.cuh. The mask
// is read first: a word that it covers is never read, and in place one that it misses is never
// touched.
#include "common/cuda/patches.cuh"
#include "common/cuda/rows.cuh"
#include "common/cuda/tiles.cuh"
#include "common/overlap.h"
#include "masked/moves.cuh"

namespace atenport::cuda {

// The mask's bytes for one word of the output. Addresses are scaled, so they make a word too.
template <class T>
struct Flags {
  using Bytes = std::conditional_t<kWide<T> == 16, unsigned __int128, Bits<kWide<T>>>;
  static constexpr Bytes kAll = Bytes(~Bytes{0}) / 0xFF;
  Bytes bytes = 0;

  template <class Read>
  static __device__ __forceinline__ Read read(int64_t scaled) {
    return element_at<Read>(static_cast<uint64_t>(scaled) / sizeof(T));
  }

  // A word's read must wait for its flags, so they should come from the cache.
  static __device__ __forceinline__ void prefetch_after(const Walk& mask, int64_t address) {
    constexpr int64_t kAhead = 16 << 18;  // About as many words as a large GPU has threads.
    if (!mask.holds(address + kAhead, 16)) return;
    asm volatile("prefetch.global.L2 [%0];" ::"l"(uint64_t(address + kAhead) / sizeof(T)));
  }

  static __device__ __forceinline__ Flags repeated(int64_t address) {
    return {address && read<uint8_t>(address) ? kAll : Bytes{0}};
  }

  static __device__ __forceinline__ Flags aligned(int64_t address) {
    return {read<Bytes>(address)};
  }

  static __device__ __forceinline__ Flags unaligned(const Walk& mask, int64_t address) {
    const int64_t word = address & ~int64_t{15};
    const int shift = static_cast<int>(address & 15) / sizeof(T) * 8;
    if (mask.holds(word, 32)) {
      const Bytes low = read<Bytes>(word), high = read<Bytes>(shift ? word + 16 : word);
      return {Bytes(low >> shift | high << 8 << (8 * (kWide<T> - 1) - shift))};
    }
    Flags flags;
#pragma unroll 1
    for (int j = 0; j < kWide<T>; ++j, address += sizeof(T)) {
      if (mask.holds(address, sizeof(T))) flags.bytes |= Bytes(read<uint8_t>(address)) << 8 * j;
    }
    return flags;
  }

  __device__ __forceinline__ bool writes(bool in_place) const { return bytes || !in_place; }
  __device__ __forceinline__ bool reads(bool in_place) const {
    return writes(in_place) && bytes != kAll;
  }

  __device__ __forceinline__ Pack<T> fill(Pack<T> pack, T value) const {
#pragma unroll
    for (int j = 0; j < kWide<T>; ++j) {
      pack.lane[j] = uint8_t(bytes >> 8 * j) ? value : pack.lane[j];
    }
    return pack;
  }
};

// A transposed mask's tile in shared memory, column after column, in words of Flags. After every
// slot's columns comes a gap, which sends the slots of a warp to different banks.
template <class T>
struct StagedFlags {
  static constexpr int kLanes = kWide<T>, kWordsPerColumn = kStagedRows / kLanes;
  static constexpr int kSlotBytes = kLanes * kStagedRows + std::max(kLanes, 4);

  static __device__ __forceinline__ void fill(uint8_t* shared, const Tiles& tiles, const Tile& tile,
                                              const Plane& mask) {
    const int word = threadIdx.x % kWordsPerColumn;
    const int64_t origin = tile.origin(mask) + word * 16;
    auto column_of = [](int step) -> int {
      return (step * kThreads + threadIdx.x) / kWordsPerColumn;
    };
    Flags<T> words[kTileSteps];
#pragma unroll
    for (int step = 0; step < kTileSteps; ++step) {
      const int col = tile.first_slot * kLanes + column_of(step);
      if (col < tiles.cols && word * kLanes < tile.rows_left) {
        words[step] = Flags<T>::aligned(origin + col * mask.col_stride);
      }
    }
#pragma unroll
    for (int step = 0; step < kTileSteps; ++step) {
      const int column = column_of(step);
      uint8_t* first = shared + column / kLanes * kSlotBytes + column % kLanes * kStagedRows;
      reinterpret_cast<Flags<T>*>(first)[word] = words[step];
    }
  }

  static __device__ __forceinline__ Flags<T> read(const uint8_t* shared, const Tile& tile,
                                                  const TileSlot& slot) {
    const uint8_t* first = shared + (slot.col / kLanes - tile.first_slot) * kSlotBytes + slot.row;
    Pack<uint8_t, kLanes> bytes;
#pragma unroll
    for (int j = 0; j < kLanes; ++j) bytes.lane[j] = first[j * kStagedRows];
    return bits_as<Flags<T>>(bytes);
  }
};

template <class T>
struct MaskedRows {
  Walk out, self, mask;
  bool in_place;

  __device__ __forceinline__ Move at(uint32_t row) const {
    const int64_t to = out.at(row).address;
    if (Flags<T>::repeated(mask.at(row).address).bytes) return {to, 0, nullptr};
    return {in_place ? 0 : to, self.at(row).address, &self};
  }
};

struct TiledFill {
  FillValue value;
  bool in_place;
  Tiles tiles;
  Plane self, mask;
};

template <class T>
__global__ void __launch_bounds__(kThreads, resident(sizeof(T) == 1 ? 4 : 5))
    tiled_kernel(const __grid_constant__ TiledFill call) {
  extern __shared__ uint4 shared[];
  const Tiles& tiles = call.tiles;
  const Tile tile = tiles.at(blockIdx.x);
  const bool stages_self = call.self.buffer >= 0, stages_mask = call.mask.buffer >= 0;
  auto* staged_mask = reinterpret_cast<uint8_t*>(shared + max(call.mask.buffer, 0));
  if (stages_self) Staged<T>::fill(shared, tiles, tile, call.self);
  if (stages_mask) StagedFlags<T>::fill(staged_mask, tiles, tile, call.mask);
  if (stages_self || stages_mask) __syncthreads();

  const int64_t output = tile.origin(tiles.output);
  const int64_t self = tile.origin(call.self), mask = tile.origin(call.mask);
  auto slot_at = [&](int step) { return tiles.slot<T, true>(tile, output, step); };
  Flags<T> flags[kTileSteps];
#pragma unroll
  for (int step = 0; step < kTileSteps; ++step) {
    const TileSlot slot = slot_at(step);
    if (slot.count <= 0) continue;
    const int64_t row = mask + slot.row * call.mask.row_stride;
    flags[step] = stages_mask            ? StagedFlags<T>::read(staged_mask, tile, slot)
                  : call.mask.col_stride ? Flags<T>::aligned(row + slot.col * sizeof(T))
                                         : Flags<T>::repeated(row);
  }
  Load<T, true> loads[kTileSteps];
#pragma unroll
  for (int step = 0; step < kTileSteps; ++step) {
    const TileSlot slot = slot_at(step);
    if (slot.count <= 0 || !flags[step].reads(call.in_place)) continue;
    if (stages_self) {
      loads[step].low = bits_as<uint4>(Staged<T>::read(shared, tile, call.self, slot));
    } else {
      start_direct(loads[step], call.self, self, slot);
    }
  }
  const T value = element_of<T>(call.value);
#pragma unroll
  for (int step = 0; step < kTileSteps; ++step) {
    const TileSlot slot = slot_at(step);
    if (slot.count <= 0 || !flags[step].writes(call.in_place)) continue;
    store(slot, flags[step].fill(loads[step].finish(), value));
  }
}

struct FillByRows {
  FillValue value;
  bool in_place;
  Rows rows;
  RowOperand self, mask;
};

template <class T>
__global__ void __launch_bounds__(kThreads, resident(sizeof(T) == 1 ? 6 : 8))
    rows_kernel(const __grid_constant__ FillByRows call) {
  const RowSlot slot = call.rows.of_thread<T>();
  if (slot.count <= 0) return;
  const int64_t row = call.mask.rows.at(slot.row).address;
  const int64_t own = row + slot.col * int64_t{sizeof(T)};
  if (!call.mask.repeats) Flags<T>::prefetch_after(call.mask.rows, own);
  const auto flags =
      call.mask.repeats ? Flags<T>::repeated(row) : Flags<T>::unaligned(call.mask.rows, own);
  if (!flags.writes(call.in_place)) return;
  Load<T> load;
  if (flags.reads(call.in_place)) call.self.start(load, slot);
  store(slot, flags.fill(load.finish(), element_of<T>(call.value)));
}

struct PatchedFill {
  FillValue value;
  Patches patches;
  Window self, mask;
};

template <class T>
__global__ void __launch_bounds__(kThreads)
    patched_kernel(const __grid_constant__ PatchedFill call) {
  extern __shared__ uint4 shared[];
  const Patch patch = call.patches.at<T>(blockIdx.x);
  const bool has_mask = call.mask.walk.begin;
  const char* self = call.self.fetch<T>(shared, patch);
  const char* mask = has_mask ? call.mask.fetch<uint8_t>(shared, patch) : self;
  const T value = element_of<T>(call.value);
  await_windows();
  call.patches.write<T>(patch, [&](int row, int col) {
    const T kept = call.self.read<T>(self, row, col);
    return has_mask & (call.mask.read<uint8_t>(mask, row, col) != 0) ? value : kept;
  });
}

struct StridedFill {
  FillValue value;
  bool in_place;
  uint32_t numel;
  Walk out, self, mask;
};

template <class T>
__global__ void __launch_bounds__(kThreads)
    strided_kernel(const __grid_constant__ StridedFill call) {
  const uint32_t first = blockIdx.x * kTileSlots + threadIdx.x;
  Flags<T> flags[kTileSteps];
  T kept[kTileSteps] = {};
#pragma unroll
  for (int step = 0; step < kTileSteps; ++step) {
    const uint32_t index = min(first + step * kThreads, call.numel - 1);
    flags[step] = Flags<T>::repeated(call.mask.at(index).address);
    if (!call.in_place) kept[step] = element_at<T>(call.self.at(index).address);
  }
  const T value = element_of<T>(call.value);
#pragma unroll
  for (int step = 0; step < kTileSteps; ++step) {
    const uint32_t index = first + step * kThreads;
    if (index >= call.numel || !flags[step].writes(call.in_place)) continue;
    element_at<T>(call.out.at(index).address) = flags[step].bytes ? value : kept[step];
  }
}

// `layout` with the mask's true address and strides, for reading nothing but the mask.
Layout in_mask_bytes(Layout layout) {
  layout.address[kMask] /= layout.item_size;
  for (Dim& dim : layout.dims) dim.stride[kMask] /= layout.item_size;
  layout.item_size = 1;
  return layout;
}

template <class T>
void launch_strided(const Layout& layout, const FillValue& value, bool in_place) {
  const StridedFill call{value,          in_place,        uint32_t(layout.numel()),
                         {layout, kOut}, {layout, kSelf}, {layout, kMask}};
  launch(strided_kernel<T>, ceil_div(call.numel, kTileSlots), call);
}

template <class T>
void launch_fill(const Layout& layout, const FillValue& value, bool in_place) {
  const bool has_short_rows = layout.dims.size() > 1 && layout.dims[0].size < 256;
  if (rows_move_whole(layout, {kOut, kSelf}, kMask)) {
    const MaskedRows<T> route{{layout, kOut, 1}, {layout, kSelf, 1}, {layout, kMask, 1}, in_place};
    launch_moves<T>(layout, route, value);
  } else if (in_place && output_may_overlap_itself(layout)) {
    launch_strided<T>(layout, value, in_place);
  } else if (const auto tiling = Tiling::of(layout, 3, /*width_log2=*/8);
             tiling && tiling->aligned && (tiling->shared_bytes() || has_short_rows)) {
    const TiledFill call{value, in_place, tiling->tiles, tiling->plane(kSelf),
                         tiling->plane(kMask)};
    // The last term is for the gaps of StagedFlags, whose bytes fill a buffer when T is a byte.
    const size_t gaps = call.mask.buffer >= 0 ? kTileSlots / kStagedRows * sizeof(uint4) : 0;
    launch(tiled_kernel<T>, tiling->blocks, call, tiling->shared_bytes() + gaps);
  } else if (const auto rows = Rows::of(layout, 3)) {
    const FillByRows call{value, in_place, *rows, {layout, kSelf}, {layout, kMask}};
    launch(rows_kernel<T>, rows->blocks(), call);
  } else if (auto patching = Patching::of(layout, 3)) {
    const PatchedFill call{value, patching->patches, patching->add_window(kSelf),
                           patching->add_window(kMask, in_mask_bytes(patching->layout))};
    launch(patched_kernel<T>, patching->blocks, call, patching->shared_bytes);
  } else {
    launch_strided<T>(layout, value, in_place);
  }
}

void masked_fill(const MaskedFill& call) {
  for_each_launch(call.layout, [&](const Layout& layout) {
    dispatch_by_size(layout.item_size,
                     [&]<class T>(T) { launch_fill<T>(layout, call.value, call.in_place); });
  });
}

ATENPORT_KERNEL(masked_fill_kernel, cuda, masked_fill);

}  // namespace atenport::cuda
