// Moves whole contiguous rows, each to and from wherever a route says, in words at any alignment.
#pragma once

#include "common/cuda/packs.cuh"
#include "masked/fill.h"

namespace atenport::cuda {

template <class T>
__device__ __forceinline__ T element_of(const FillValue& value) {
  if (value.on_device) return element_at<T>(reinterpret_cast<int64_t>(value.on_device));
  return bits_as<Pack<T>>(value.repeated).lane[0];
}

template <class T>
__device__ __forceinline__ Pack<T> pack_of(const FillValue& value) {
  if (!value.on_device) return bits_as<Pack<T>>(value.repeated);
  return bits_as<Pack<T>>(repeated(element_of<T>(value)));
}

// What a route's `at(row)` returns. If its rows can be aligned, `offsets()` has their addresses'
// bits.
struct Move {
  int64_t to;  // 0 if it stays as it is.
  int64_t from;
  const Walk* operand;  // The one that holds `from`, or null for the value.
};

// A thread takes one slot in each half of a row, so that it follows the route once for both.
constexpr int kRowParts = 2;

template <class Route>
struct RowMoves {
  Route route;
  FillValue value;
  int cols;
  uint32_t threads;
  Divider threads_per_row;
};

template <class T, class Route>
__global__ void __launch_bounds__(kThreads, resident(6))
    moves_kernel(const __grid_constant__ RowMoves<Route> call) {
  const uint32_t thread = blockIdx.x * kThreads + threadIdx.x;
  if (thread >= call.threads) return;
  const auto place = call.threads_per_row.divmod(thread);
  if constexpr (requires { call.route.origin(0); }) {
    // The source can be on its way while the route reads its index.
    if (const int64_t from = call.route.origin(place.div)) {
#pragma unroll
      for (int part = 0; part < kRowParts; ++part) {
        const int col = (place.mod + part * call.threads_per_row.divisor) * kWide<T>;
        if (col < call.cols) prefetch(from + col * int64_t{sizeof(T)});
      }
    }
  }
  const Move move = call.route.at(place.div);
  if (!move.to) return;
  auto slot_at = [&](int part) {
    return slot_of_run<T>(move.to, call.cols, place.mod + part * call.threads_per_row.divisor);
  };
  if (!move.operand) {
    const Pack<T> pack = pack_of<T>(call.value);
#pragma unroll
    for (int part = 0; part < kRowParts; ++part) {
      if (const Slot slot = slot_at(part); slot.count > 0) store(slot, pack);
    }
    return;
  }
  Load<T> loads[kRowParts];
#pragma unroll
  for (int part = 0; part < kRowParts; ++part) {
    const Slot slot = slot_at(part);
    if (slot.count > 0) loads[part].start(*move.operand, move.from + slot.address - move.to);
  }
#pragma unroll
  for (int part = 0; part < kRowParts; ++part) {
    if (const Slot slot = slot_at(part); slot.count > 0) store(slot, loads[part].finish());
  }
}

// For rows of whole aligned words. With one for each thread, a small call ends sooner.
template <class T, class Route>
__global__ void __launch_bounds__(kThreads)
    word_moves_kernel(const __grid_constant__ RowMoves<Route> call) {
  const uint32_t thread = blockIdx.x * kThreads + threadIdx.x;
  if (thread >= call.threads) return;
  const auto [row, place] = call.threads_per_row.divmod(thread);
  const auto word_in = [&](int64_t start) { return &element_at<uint4>(start) + place; };
  uint4 word;
  if constexpr (requires { call.route.origin(0); }) {
    const int64_t from = call.route.origin(row);
    word = from ? *word_in(from) : bits_as<uint4>(pack_of<T>(call.value));
  }
  const Move move = call.route.at(row);
  if (!move.to) return;
  if constexpr (!requires { call.route.origin(0); }) word = *word_in(move.from);
  __stwb(word_in(move.to), word);
}

// Whether rows are worth moving in words: `operands` are contiguous along them, and `selector`,
// which decides the route, is constant.
inline bool rows_move_whole(const Layout& layout, std::initializer_list<int> operands,
                            int selector) {
  const Dim& cols = layout.dims[0];
  return cols.size * layout.item_size >= 32 && cols.stride[selector] == 0 &&
         std::all_of(operands.begin(), operands.end(),
                     [&](int k) { return cols.stride[k] == layout.item_size; });
}

// The most words that a row of the output touches, if it may be shifted by multiples of `shift`.
inline int64_t slots_per_row(const Layout& layout, int64_t shift = 0) {
  int64_t offsets = layout.address[kOut] | shift;
  for (size_t d = 1; d < layout.dims.size(); ++d) offsets |= layout.dims[d].stride[kOut];
  const int64_t lanes = 16 / layout.item_size;
  return ceil_div(layout.dims[0].size + (offsets % 16 ? lanes - 1 : 0), lanes);
}

// The route may shift a row of the output from its place in the layout by a multiple of `shift`.
template <class T, class Route>
void launch_moves(const Layout& layout, const Route& route, const FillValue& value,
                  int64_t shift = 0) {
  const int64_t cols = layout.dims[0].size;
  if constexpr (requires { route.offsets(); }) {
    const int64_t words = layout.numel() / kWide<T>;
    const bool are_words = (route.offsets() | cols * layout.item_size) % 16 == 0;
    if (are_words && (words <= kFewWords || cols <= kRowParts * kWide<T>)) {
      const RowMoves<Route> call{route, value, int(cols), uint32_t(words),
                                 Divider(cols / kWide<T>)};
      return launch(word_moves_kernel<T, Route>, ceil_div(words, kThreads), call);
    }
  }
  const int64_t per_row = ceil_div(slots_per_row(layout, shift), kRowParts);
  const RowMoves<Route> call{route, value, int(cols), uint32_t(layout.numel() / cols * per_row),
                             Divider(per_row)};
  launch(moves_kernel<T, Route>, ceil_div(call.threads, kThreads), call);
}

}  // namespace atenport::cuda
