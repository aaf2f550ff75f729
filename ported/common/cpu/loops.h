// The vectorised loop of the CPU ports. An op is one lambda on Vectorized values; tails, strides
// and broadcasts all go through that lambda, so an element's result never depends on its place.
#pragma once

#include <ATen/OpMathType.h>
#include <ATen/cpu/vec/functional.h>
#include <ATen/cpu/vec/vec.h>

#include <algorithm>
#include <cstring>

#include "common/cpu/casts.h"

namespace atenport::cpu {

// Half types compute in float. Bool computes in bytes, and anything nonzero is stored as true.
template <class T>
using Vec =
    at::vec::Vectorized<std::conditional_t<std::is_same_v<T, bool>, uint8_t, at::opmath_type<T>>>;

// A factor such as alpha in every lane. Raises if it does not fit the type that T computes in.
template <class T>
Vec<T> splat(const c10::Scalar& factor) {
  return Vec<T>(factor.to<at::opmath_type<T>>());
}

// Two vectors, because that is what one vector of a half type widens to. Which element goes to
// which lane is not fixed, except that `store` undoes `load`.
template <class T>
struct Block {
  static constexpr int64_t kSize = 2 * Vec<T>::size();
  Vec<T> low, high;

  // A bfloat16 is the top of a float, so a word holds two that need no shuffle: a shift and a mask.
  typedef uint32_t Words __attribute__((vector_size(sizeof(Vec<float>))));
  static constexpr uint32_t kTop = 0xFFFF0000;

  static C10_ALWAYS_INLINE Block load(const T* data) {
    if constexpr (std::is_same_v<T, c10::BFloat16>) {
      Words pairs;
      std::memcpy(&pairs, data, sizeof(pairs));
      const Words even = pairs << 16, odd = pairs & kTop;
      return {Vec<T>::loadu(&even), Vec<T>::loadu(&odd)};
    } else if constexpr (std::is_same_v<T, c10::Half>) {
      Block block;
      at::vec::load_to_float(data, block.low);
      at::vec::load_to_float(data + kSize / 2, block.high);
      return block;
    } else {
      return {Vec<T>::loadu(data), Vec<T>::loadu(data + kSize / 2)};
    }
  }

  C10_ALWAYS_INLINE void store(T* data) const {
    if constexpr (std::is_same_v<T, c10::BFloat16>) {
      const Words pairs = rounded(low) >> 16 | (rounded(high) & kTop);
      std::memcpy(static_cast<void*>(data), &pairs, sizeof(pairs));
    } else if constexpr (std::is_same_v<T, c10::Half>) {
      at::vec::convert_from_float<T>(low, high).store(data);
    } else if constexpr (std::is_same_v<T, bool>) {
      at::vec::minimum(low, Vec<T>(1)).store(data);
      at::vec::minimum(high, Vec<T>(1)).store(data + kSize / 2);
    } else {
      low.store(data);
      high.store(data + kSize / 2);
    }
  }

  C10_ALWAYS_INLINE void store_past_cache(T* data) const {
    alignas(kLine) char bytes[kSize * sizeof(T)];
    store(reinterpret_cast<T*>(bytes));
    cpu::store_past_cache<sizeof(bytes)>(data, bytes);
  }

  // To nearest even in the top half. NaN becomes all ones, since rounding could carry out of it.
  static C10_ALWAYS_INLINE Words rounded(const Vec<float>& value) {
    Words bits, is_nan;
    value.store(&bits);
    value.isnan().store(&is_nan);
    return (bits + 0x7FFF + (bits >> 16 & 1)) | is_nan;
  }
};

// One input of a row: contiguous memory, or a value that stays in a register.
template <class T>
struct Stream {
  const T* data = nullptr;  // Null for a constant.
  bool repeats = true;
  int64_t ahead = 0, pitch = 0;
  Vec<T> held{};

  static Stream of(const Row& row, int operand) {
    return {reinterpret_cast<const T*>(row.data[operand]), row.repeats[operand], row.ahead[operand],
            row.pitch[operand]};
  }

  // Only the start of a later line is sent for. Within one, the hardware alone does better.
  C10_ALWAYS_INLINE void start_line(int64_t count) {
    constexpr int64_t kHead = 256 / sizeof(T);
    if (repeats) {
      if (data) held = Vec<T>(static_cast<at::opmath_type<T>>(*data));
    } else if (ahead != kNear) {
      prefetch(reinterpret_cast<int64_t>(data) + ahead, std::min(count, kHead) * sizeof(T));
    }
  }

  C10_ALWAYS_INLINE void end_line() {
    data = reinterpret_cast<const T*>(reinterpret_cast<const char*>(data) + pitch);
  }

  C10_ALWAYS_INLINE Block<T> load(int64_t index) const {
    return repeats ? Block<T>{held, held} : Block<T>::load(data + index);
  }
};

// `op` maps one vector of each input to an array with one vector for each output.
// The row has at least one block.
template <class T, size_t Outputs, size_t Inputs, class Op, size_t... I>
C10_NOINLINE __attribute__((flatten)) void map_blocks(const Row& row,
                                                      const std::array<Stream<T>, Inputs>& from,
                                                      Op op, std::index_sequence<I...>) {
  constexpr int64_t kSize = Block<T>::kSize;
  // Copies stay in registers: a store might change what the arguments refer to.
  const int64_t count = row.count, ahead = row.ahead[0];
  const bool past_cache = row.past_cache;
  auto inputs = from;
  std::array<char*, Outputs> outputs;
  std::copy_n(row.data.begin(), Outputs, outputs.begin());
  auto compute = [&](int64_t index) {
    const Block<T> blocks[] = {inputs[I].load(index)...};
    return std::pair{op(blocks[I].low...), op(blocks[I].high...)};
  };
  auto store = [&](int64_t index, const auto& halves) {
    for (size_t k = 0; k < Outputs; ++k) {
      const Block<T> block{halves.first[k], halves.second[k]};
      T* to = reinterpret_cast<T*>(outputs[k]) + index;
      if (past_cache) {
        block.store_past_cache(to);
      } else {
        prefetch<sizeof(T) * kSize, 1>(to, ahead);
        block.store(to);
      }
    }
  };
  for (int64_t left = row.lines; left > 0; --left) {
    (inputs[I].start_line(count), ...);
    int64_t index = 0;
    for (; index + 2 * kSize < count; index += kSize) store(index, compute(index));
    // The last two blocks overlap. Both are computed before either is stored, for in-place calls.
    const auto penultimate = compute(index), last = compute(count - kSize);
    store(index, penultimate);
    store(count - kSize, last);
    (inputs[I].end_line(), ...);
    for (size_t k = 0; k < Outputs; ++k) outputs[k] += row.pitch[k];
  }
}

template <class T, size_t Outputs, size_t Inputs, class Op>
void map_row(const Row& row, std::array<Stream<T>, Inputs>& inputs, const Op& op) {
  constexpr int64_t kSize = Block<T>::kSize;
  constexpr auto kEachInput = std::make_index_sequence<Inputs>();
  if (row.count >= kSize) return map_blocks<T, Outputs>(row, inputs, op, kEachInput);

  // Padding repeats a real element, so that the op sees no value that it could not be given.
  T padded[Inputs + Outputs][kSize];
  Row block{kSize};
  for (size_t k = 0; k < Outputs; ++k) block.data[k] = reinterpret_cast<char*>(padded[Inputs + k]);
  for (int64_t line = 0; line < row.lines; ++line) {
    auto streams = inputs;
    for (size_t i = 0; i < Inputs; ++i) {
      if (!inputs[i].repeats) {
        std::fill_n(padded[i], kSize, inputs[i].data[0]);
        std::copy_n(inputs[i].data, row.count, padded[i]);
        streams[i].data = padded[i];
      }
      inputs[i].end_line();
    }
    map_blocks<T, Outputs>(block, streams, op, kEachInput);
    for (size_t k = 0; k < Outputs; ++k) {
      std::memcpy(row.data[k] + line * row.pitch[k], padded[Inputs + k], row.count * sizeof(T));
    }
  }
}

// Applies a function of single values to each lane, for what has no vector instruction.
template <class Function, class V, class... Rest>
V per_lane(const Function& function, const V& first, const Rest&... rest) {
  auto lanes_of = [](const V& vector) {
    std::array<typename V::value_type, V::size()> lanes;
    vector.store(lanes.data());
    return lanes;
  };
  auto apply = [&](auto result, const auto&... others) {
    for (int i = 0; i < V::size(); ++i) result[i] = function(result[i], others[i]...);
    return V::loadu(result.data());
  };
  return apply(lanes_of(first), lanes_of(rest)...);
}

// Runs a pointwise op whose lambda takes `Inputs` vectors and returns one.
template <class T, size_t Inputs, class Op>
void loop(const Pointwise& call, const Op& op) {
  std::array<Stream<T>, Inputs> constants;
  for (size_t i = 0; i < Inputs; ++i) {
    if (call.constants[i]) constants[i].held = Vec<T>(call.constant<at::opmath_type<T>>(i));
  }
  for_each_cast_row(
      call, 1,
      [&](const Row& row) {
        auto inputs = constants;
        for (size_t i = 0; i < Inputs; ++i) {
          if (!call.constants[i]) inputs[i] = Stream<T>::of(row, call.operand_of(i));
        }
        map_row<T, 1>(row, inputs, [op](const auto&... x) { return std::array{op(x...)}; });
      },
      /*shortest_line=*/Block<T>::kSize);
}

}  // namespace atenport::cpu
