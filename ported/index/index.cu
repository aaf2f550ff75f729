// Elements are only moved, so there is one kernel for each element size, picked by layout:
//
//   moves    each row is contiguous and lies in one slice (masked/moves.cuh)
//   columns  a gather along the fastest dim: rows of the source go through shared memory
//   strided  anything else: one element at a time
//
// An index out of range is a device-side assert, and its slice is skipped.
#include "common/cuda/rows.cuh"
#include "common/overlap.h"
#include "index/index.h"
#include "masked/moves.cuh"

namespace atenport::cuda {

// Negative if the index is out of range.
__device__ __forceinline__ int64_t checked_slice(const Indices& indices, int64_t position) {
  const int64_t index = indices[position];
  CUDA_KERNEL_ASSERT(indices.allows(index) && "index out of bounds");
  return indices.allows(index) ? indices.slice(index) : -1;
}

// A route turns the number of a row, with `first_dim` 1, or of an element into its Move.
struct ScatterRoute {
  Walk out, source, positions;
  Indices indices;
  int64_t out_stride;
  bool fills;

  ScatterRoute(const Scatter& call, const Layout& layout, size_t first_dim)
      : out(layout, kOut, first_dim),
        source(layout, kSource, first_dim),
        positions(layout, kPosition, first_dim),
        indices(call.indices),
        out_stride(call.out_stride),
        fills(call.value) {}

  int64_t offsets() const { return out.offsets() | source.offsets() | out_stride; }

  __device__ __forceinline__ int64_t origin(uint32_t number) const {
    return fills ? 0 : source.at(number).address;
  }

  __device__ __forceinline__ Move at(uint32_t number) const {
    const int64_t position = positions.at(number).address, slice = checked_slice(indices, position);
    const int64_t to = slice < 0 ? 0 : out.at(number).address + (slice - position) * out_stride;
    return fills ? Move{to, 0, nullptr} : Move{to, source.at(number).address, &source};
  }
};

struct GatherRoute {
  Walk out, self, source, positions;
  const uint32_t* table;
  int64_t source_stride;
  bool in_place;

  GatherRoute(const Gather& call, const Layout& layout, size_t first_dim)
      : out(layout, kOut, first_dim),
        self(layout, kSelf, first_dim),
        source(layout, kSource, first_dim),
        positions(layout, kPosition, first_dim),
        table(call.table),
        source_stride(call.source_stride),
        in_place(call.in_place) {
    source.end += (call.source_slices - 1) * source_stride;
  }

  int64_t offsets() const {
    return out.offsets() | self.offsets() | source.offsets() | source_stride;
  }

  __device__ __forceinline__ Move at(uint32_t number) const {
    const uint32_t entry = table[positions.at(number).address];
    const int64_t to = out.at(number).address;
    if (entry) return {to, source.at(number).address + (entry - 1) * source_stride, &source};
    return {in_place ? 0 : to, self.at(number).address, &self};
  }
};

template <class Route>
struct Strided {
  static constexpr int kSteps = 4;
  Route route;
  FillValue value;
  uint32_t numel;
};

template <class T, class Route>
__global__ void __launch_bounds__(kThreads)
    strided_kernel(const __grid_constant__ Strided<Route> call) {
  constexpr int kSteps = Strided<Route>::kSteps;
  const uint32_t first = blockIdx.x * kSteps * kThreads + threadIdx.x;
  int64_t to[kSteps] = {};
  T elements[kSteps];
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    if (first + step * kThreads >= call.numel) break;
    const Move move = call.route.at(first + step * kThreads);
    to[step] = move.to;
    if (move.to)
      elements[step] = move.operand ? element_at<T>(move.from) : element_of<T>(call.value);
  }
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    if (to[step]) element_at<T>(to[step]) = elements[step];
  }
}

template <class T, class Route>
void launch_strided(const Layout& layout, const Route& route, const FillValue& value) {
  const Strided<Route> call{route, value, uint32_t(layout.numel())};
  launch(strided_kernel<T, Route>, ceil_div(call.numel, kThreads * call.kSteps), call);
}

struct ByColumns {
  Rows rows;
  RowOperand self;
  Walk source, table;
  int source_bytes;  // Of one row.
  Divider words_per_row;
  uint32_t slots_per_block;
  bool in_place;

  // Copies the aligned words that cover `count` rows of the source.
  template <class T>
  __device__ __forceinline__ void stage(uint4* shared, uint32_t first_row, uint32_t count) const {
    for (uint32_t n = threadIdx.x; n < count * words_per_row.divisor; n += kThreads) {
      const auto [row, word] = words_per_row.divmod(n);
      const int64_t start = source.at(first_row + row).address;
      const int64_t from = (start & ~int64_t{15}) + word * 16;
      if (from >= start + source_bytes) continue;
      if (source.holds(from, 16)) {
        __pipeline_memcpy_async(shared + n, &element_at<uint4>(from), 16);
      } else {
        shared[n] = load_clipped<T>(source, from);
      }
    }
    await_copies();
  }
};

template <class T>
__global__ void __launch_bounds__(kThreads, resident(sizeof(T) == 1 ? 4 : 6))
    columns_kernel(const __grid_constant__ ByColumns call) {
  extern __shared__ uint4 shared[];
  constexpr int kLanes = kWide<T>, kEntries = std::min(kLanes, kWide<uint32_t>);
  const Rows& rows = call.rows;
  const uint32_t begin = blockIdx.x * call.slots_per_block;
  const uint32_t end = min(begin + call.slots_per_block, rows.slots);
  const uint32_t first_row = rows.slots_per_row.div(begin);
  call.stage<T>(shared, first_row, rows.slots_per_row.div(end - 1) - first_row + 1);

  for (uint32_t number = begin + threadIdx.x; number < end; number += kThreads) {
    const auto [row, place] = rows.slots_per_row.divmod(number);
    const RowSlot slot{slot_of_run<T>(rows.output.at(row).address, rows.cols, place), row};
    if (slot.count <= 0) continue;
    Load<T> self;
    call.self.start(self, slot);
    const T* source =
        reinterpret_cast<const T*>(shared + (row - first_row) * call.words_per_row.divisor) +
        (call.source.at(row).address & 15) / sizeof(T);
    Pack<uint32_t> entries[kLanes / kEntries];
#pragma unroll
    for (int j = 0; j < kLanes; j += kEntries) {
      Load<uint32_t> load;
      load.start(call.table, call.table.begin + (slot.col + j) * int64_t{sizeof(uint32_t)});
      entries[j / kEntries] = load.finish();
    }
    Pack<T> pack = self.finish();
    bool changed = !call.in_place;
#pragma unroll
    for (int j = 0; j < kLanes; ++j) {
      const uint32_t entry = entries[j / kEntries].lane[j % kEntries];
      if (entry) pack.lane[j] = source[entry - 1];
      changed |= entry != 0;
    }
    if (changed) store(slot, pack);
  }
}

// False if the layout does not suit, or a block's rows of the source do not fit in shared memory.
template <class T>
bool launch_columns(const Gather& call, const Layout& layout) {
  constexpr int64_t kFewestSlots = 1024, kMostSlots = 4096, kMostShared = 64 << 10;
  if (call.in_place && output_may_overlap_itself(layout)) return false;
  auto rows = Rows::of(layout, 2);
  if (!rows || !layout.dims[0].stride[kPosition] || call.source_stride != sizeof(T)) return false;
  const int64_t per_row = slots_per_row(layout), bytes = call.source_slices * sizeof(T);
  // Aligned rows need no spare slot, and without one no two warps share a sector.
  rows->slots = layout.numel() / rows->cols * per_row;
  rows->slots_per_row = Divider(per_row);
  const int64_t whole_rows = std::max<int64_t>(kFewestSlots / per_row, 1);
  const int64_t slots = std::min(whole_rows * per_row, kMostSlots);
  const int64_t words = ceil_div(bytes - sizeof(T), 16) + 1;
  const int64_t shared_bytes = (per_row > kMostSlots ? 2 : whole_rows) * words * sizeof(uint4);
  if (shared_bytes > kMostShared) return false;

  const GatherRoute route(call, layout, 1);
  Walk table{};
  table.begin = reinterpret_cast<int64_t>(call.table + layout.address[kPosition]);
  table.end = table.begin + rows->cols * sizeof(uint32_t);
  const ByColumns columns{*rows,      {layout, kSelf}, route.source,    table,
                          int(bytes), Divider(words),  uint32_t(slots), call.in_place};
  launch(columns_kernel<T>, ceil_div(rows->slots, slots), columns, shared_bytes);
  return true;
}

void scatter(const Scatter& call) {
  const FillValue value = call.value.value_or(FillValue{});
  for_each_launch(call.layout, [&](const Layout& layout) {
    dispatch_by_size(layout.item_size, [&]<class T>(T) {
      if (rows_move_whole(layout, {kOut, call.value ? kOut : kSource}, kPosition)) {
        launch_moves<T>(layout, ScatterRoute(call, layout, 1), value, call.out_stride);
      } else {
        launch_strided<T>(layout, ScatterRoute(call, layout, 0), value);
      }
    });
  });
}

void gather(const Gather& call) {
  for_each_launch(call.layout, [&](const Layout& layout) {
    dispatch_by_size(layout.item_size, [&]<class T>(T) {
      if (rows_move_whole(layout, {kOut, kSelf, kSource}, kPosition)) {
        launch_moves<T>(layout, GatherRoute(call, layout, 1), {});
      } else if (!launch_columns<T>(call, layout)) {
        launch_strided<T>(layout, GatherRoute(call, layout, 0), {});
      }
    });
  });
}

constexpr int kInvertThreads = 1024;

template <bool Clears>
__global__ void __launch_bounds__(kInvertThreads)
    invert_kernel(const __grid_constant__ Inversion call) {
  const int64_t position = int64_t{blockIdx.x} * kInvertThreads + threadIdx.x;
  if constexpr (Clears) {
    for (int byte = threadIdx.x; byte < call.indices.slices * call.entry_size; byte += blockDim.x) {
      static_cast<uint8_t*>(call.table)[byte] = 0;
    }
  }
  const int64_t slice = position < call.indices.count ? checked_slice(call.indices, position) : -1;
  if constexpr (Clears) __syncthreads();
  if (slice < 0) return;
  if (call.entry_size == 1) {
    static_cast<uint8_t*>(call.table)[slice] = 1;
  } else {
    atomicMax(static_cast<uint32_t*>(call.table) + slice, static_cast<uint32_t>(position + 1));
  }
}

void invert(const Inversion& call) {
  constexpr int64_t kSmallTable = 16 << 10;
  const int64_t bytes = call.indices.slices * call.entry_size;
  const int64_t blocks = ceil_div(call.indices.count, kInvertThreads);
  // A lone block can clear the table itself, which saves a launch.
  if (blocks == 1 && bytes <= kSmallTable) {
    return launch(invert_kernel<true>, blocks, call, 0, kInvertThreads);
  }
  C10_CUDA_CHECK(cudaMemsetAsync(call.table, 0, bytes, c10::cuda::getCurrentCUDAStream()));
  launch(invert_kernel<false>, blocks, call, 0, kInvertThreads);
}

ATENPORT_KERNEL(scatter_kernel, cuda, scatter);
ATENPORT_KERNEL(gather_kernel, cuda, gather);
ATENPORT_KERNEL(inversion_kernel, cuda, invert);

}  // namespace atenport::cuda
