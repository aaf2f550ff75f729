// Elements are only moved or zeroed, so there is one kernel for each element size. What is zeroed
// is never read, and in place what is kept is never written.
#include "common/bits.h"
#include "common/cuda/tiles.cuh"
#include "triangular.h"

namespace atenport::cuda {

// One bit for each lane of the slot that is kept.
template <int Lanes>
__device__ __forceinline__ uint32_t kept_lanes(const Walk& heights, const Slot& slot) {
  const int slope = heights.stride[0];
  uint32_t kept = 0;
  for (int done = 0; done < slot.count;) {  // Once for each row that the slot touches.
    const Position position = heights.at(slot.index + done);
    const int count = min(slot.count - done, static_cast<int>(position.run));
    const int height = max(min(position.address, int64_t{Lanes}), int64_t{-Lanes - 1});
    const int begin = slope > 0 ? max(-height, 0) : 0;
    const int end = slope < 0 ? min(height + 1, count) : slope > 0 || height >= 0 ? count : 0;
    if (begin < end) kept |= ((1u << (end - begin)) - 1) << (slot.first + done + begin);
    done += count;
  }
  return kept;
}

template <class T, int Lanes>
__device__ __forceinline__ Pack<T, Lanes> masked(Pack<T, Lanes> pack, uint32_t kept) {
  if (kept == (1u << Lanes) - 1) return pack;
#pragma unroll
  for (int j = 0; j < Lanes; ++j) pack.lane[j] = kept >> j & 1 ? pack.lane[j] : T{};
  return pack;
}

template <class T, int Lanes>
struct PackedTriangle {
  static constexpr int kSteps = 2;
  Slots<T, Lanes> slots;
  Walk self, heights;
  bool in_place;
};

template <class T, int Lanes>
__global__ void __launch_bounds__(kThreads)
    packed_kernel(const __grid_constant__ PackedTriangle<T, Lanes> call) {
  constexpr int kSteps = PackedTriangle<T, Lanes>::kSteps;
  Slot slots[kSteps];
  uint32_t kept[kSteps];
  Load<T, Lanes> loads[kSteps];
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    slots[step] = call.slots[(blockIdx.x * kSteps + step) * kThreads + threadIdx.x];
    kept[step] = kept_lanes<Lanes>(call.heights, slots[step]);
    if (call.in_place && __popc(kept[step]) == slots[step].count) {
      slots[step].count = 0;
    } else if (kept[step]) {
      loads[step].start(call.self, slots[step]);
    }
  }
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    if (slots[step].count > 0) store(slots[step], masked(loads[step].finish(), kept[step]));
  }
}

template <class T>
struct TiledTriangle {
  Tiles<T> tiles;
  Walk self, heights;
  int rise;  // The most that the height grows from a tile's corner.
};

template <class T>
__global__ void __launch_bounds__(kThreads)
    tiled_kernel(const __grid_constant__ TiledTriangle<T> call) {
  __shared__ uint4 shared[Tiles<T>::kStagedPacks];
  const Tiles<T>& tiles = call.tiles;
  const Tile tile = tiles.of_block();
  const uint32_t row_start = (tile.batch * tiles.rows + tile.row) * tiles.slots.run;
  const int64_t corner = call.heights.at(row_start).address + tile.col * call.heights.stride[0];
  const bool any_kept = corner + call.rise >= 0;
  if (any_kept) {
    tiles.stage(shared, call.self, tile);
    __syncthreads();
  }
#pragma unroll
  for (int step = 0; step < Tiles<T>::kPacks / kThreads; ++step) {
    const int pack = step * kThreads + threadIdx.x;
    const Slot slot = tiles.slot(tile, pack);
    if (slot.count <= 0) continue;
    const uint32_t kept = any_kept ? kept_lanes<kWide<T>>(call.heights, slot) : 0;
    store(slot, kept ? masked(tiles.read(shared, tile, pack, slot), kept) : Pack<T>{});
  }
}

template <class T, int Lanes>
void launch_packed(const Layout& layout, bool in_place) {
  const PackedTriangle<T, Lanes> call{
      Slots<T, Lanes>(layout), {layout, kSelf}, {layout, kHeight}, in_place};
  launch(packed_kernel<T, Lanes>, ceil_div(call.slots.total, kThreads * call.kSteps), call);
}

template <class T>
void launch_tiled(const Layout& layout) {
  const int64_t across = layout.dims[0].stride[kHeight], down = layout.dims[1].stride[kHeight];
  const int rise = (across > 0 ? Tiles<T>::kEdge : kWide<T>)+(down > 0 ? Tiles<T>::kEdge : 0);
  const TiledTriangle<T> call{
      Tiles<T>(layout), Tiles<T>::by_columns(layout, kSelf), {layout, kHeight}, rise};
  launch(tiled_kernel<T>, call.tiles.count, call);
}

void triangle(const Triangle& call) {
  for_each_launch(call.layout, [&](const Layout& layout) {
    dispatch_by_size(layout.item_size, [&](auto zero) {
      using T = decltype(zero);
      if (const int rows = Tiles<T>::row_dim(layout, kSelf)) {
        launch_tiled<T>(Tiles<T>::with_rows(layout, rows));
      } else if (Slots<T, kWide<T>>::suit(layout)) {
        launch_packed<T, kWide<T>>(layout, call.in_place);
      } else {
        launch_packed<T, 1>(layout, call.in_place);
      }
    });
  });
}

ATENPORT_KERNEL(triangle_kernel, cuda, triangle);

}  // namespace atenport::cuda
