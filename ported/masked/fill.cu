// Elements are only moved, so there is one kernel for each element size. A mask that is constant
// along the rows moves them whole; the other layouts are those of common/cuda/loops.cuh. Most large
// calls read the mask first: a word that it covers is not read, and in place one that it misses is
// not touched.
#include "common/cuda/patches.cuh"
#include "common/cuda/rows.cuh"
#include "common/cuda/tiles.cuh"
#include "common/cuda/words.cuh"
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
    prefetch(uint64_t(address + kAhead) / sizeof(T));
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
  static constexpr int kBytes = kTileSlots / kStagedRows * kSlotBytes;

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

struct DenseFill {
  static constexpr int kSteps = 2;

  FillValue value;
  bool in_place;
  uint32_t words;
  int64_t out, self;
  Walk mask;
};

template <class T>
__global__ void __launch_bounds__(kThreads) dense_kernel(const __grid_constant__ DenseFill call) {
  constexpr int kSteps = DenseFill::kSteps;
  const uint32_t first = blockIdx.x * kSteps * kThreads + threadIdx.x;
  const auto word_at = [&](int step) { return min(first + step * kThreads, call.words - 1); };
  const bool reads_all = call.words <= kFewWords;  // Waiting for the mask would cost more.
  const uint4* self = &element_at<uint4>(call.self);
  Flags<T> flags[kSteps];
  uint4 kept[kSteps] = {};
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    if (reads_all) kept[step] = self[word_at(step)];
    const int64_t address = call.mask.at(word_at(step) * kWide<T>).address;
    flags[step] = Flags<T>::aligned(address);
    if (call.mask.dims == 1) Flags<T>::prefetch_after(call.mask, address);
  }
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    if (!reads_all && flags[step].reads(call.in_place)) kept[step] = self[word_at(step)];
  }
  const T value = element_of<T>(call.value);
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    if (first + step * kThreads >= call.words || !flags[step].writes(call.in_place)) continue;
    const Pack<T> filled = flags[step].fill(bits_as<Pack<T>>(kept[step]), value);
    __stwb(&element_at<uint4>(call.out) + word_at(step), bits_as<uint4>(filled));
  }
}

struct TiledFill {
  FillValue value;
  bool in_place;
  Tiles tiles;
  Plane self, mask;
};

template <class T>
__global__ void __launch_bounds__(kThreads, resident(sizeof(T) == 1 ? 4 : 8))
    tiled_kernel(const __grid_constant__ TiledFill call) {
  extern __shared__ uint4 shared[];
  const Tiles& tiles = call.tiles;
  const Tile tile = tiles.at(blockIdx.x);
  auto* staged_mask = reinterpret_cast<uint8_t*>(shared + call.mask.buffer);
  Buffered<T>::fetch(shared, tiles, tile, call.self);
  Flags<T> flags[kTileSteps];
  if (call.mask.transposed) {
    StagedFlags<T>::fill(staged_mask, tiles, tile, call.mask);
  } else {
    const int64_t mask = tile.origin(call.mask);
#pragma unroll
    for (int step = 0; step < kTileSteps; ++step) {
      const TileSlot slot = tiles.slot<T, true>(tile, 0, step);
      if (slot.count <= 0) continue;
      const int64_t row = mask + slot.row * call.mask.row_stride;
      flags[step] = call.mask.col_stride ? Flags<T>::aligned(row + slot.col * sizeof(T))
                                         : Flags<T>::repeated(row);
    }
  }
  const int64_t output = tile.origin(tiles.output);
  const T value = element_of<T>(call.value);
  await_copies();
#pragma unroll
  for (int step = 0; step < kTileSteps; ++step) {
    const TileSlot slot = tiles.slot<T, true>(tile, output, step);
    if (slot.count <= 0) continue;
    if (call.mask.transposed) flags[step] = StagedFlags<T>::read(staged_mask, tile, slot);
    if (!flags[step].writes(call.in_place)) continue;
    store(slot, flags[step].fill(Buffered<T>::read(shared, tile, call.self, slot, step), value));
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
  await_copies();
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

// Whether the output and self are contiguous, and all three are whole aligned words.
bool is_in_words(const Layout& layout) {
  const Words mask = words_of(layout, kMask);
  return layout.address[kMask] && words_of(layout, kOut) == Words::kDense &&
         words_of(layout, kSelf) == Words::kDense &&
         (mask == Words::kDense || mask == Words::kInRows) &&
         layout.numel() * layout.item_size % 16 == 0;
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
  } else if (is_in_words(layout)) {
    const DenseFill call{value,
                         in_place,
                         uint32_t(layout.numel() / kWide<T>),
                         layout.address[kOut],
                         layout.address[kSelf],
                         {layout, kMask}};
    launch(dense_kernel<T>, ceil_div(call.words, call.kSteps * kThreads), call);
  } else if (in_place && output_may_overlap_itself(layout)) {
    launch_strided<T>(layout, value, in_place);
  } else if (const auto tiling = Tiling::of(layout, 3, /*width_log2=*/8);
             tiling && tiling->aligned && (tiling->transposes || has_short_rows)) {
    const TiledFill call{value, in_place, tiling->tiles, tiling->plane(kSelf),
                         tiling->plane(kMask)};
    const int bytes = kTileBytes + call.mask.transposed * StagedFlags<T>::kBytes;
    launch(tiled_kernel<T>, tiling->blocks, call, bytes);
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
