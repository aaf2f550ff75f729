// The loop of the pointwise CUDA ports. An op is one device lambda on single values, and `loop`
// picks a kernel for it:
//
//   casting  operands have other dtypes than the op computes in (casts.cuh)
//   dense    the output is contiguous, and each input can follow it word by word (words.cuh)
//   tiled    the output has gaps or an input is transposed, and all are aligned (tiles.cuh)
//   rows     rows are contiguous or broadcast, at any alignment (rows.cuh)
//   patched  an input is transposed, at any alignment (patches.cuh)
//   strided  anything else, such as long steps or very short rows: one element at a time
#pragma once

#include <ATen/OpMathType.h>

#include "common/cuda/casts.cuh"
#include "common/cuda/patches.cuh"
#include "common/cuda/rows.cuh"
#include "common/cuda/tiles.cuh"
#include "common/cuda/words.cuh"
#include "common/kernel.h"

namespace atenport::cuda {

// An op with a rare, long path may have a form without branches, which gives NaN where it cannot
// tell. A word then takes one branch, instead of one for each lane.
template <class Op>
concept HasQuickForm = Op::kHasQuickForm;

template <class T, int Inputs, class Op>
struct Formula {
  using Element = T;
  using Math = at::opmath_type<T>;
  static constexpr int kInputs = Inputs;

  Op op;
  bool is_constant[Inputs];
  Math constant[Inputs];  // 0 for an input that is none.

  template <int Lanes>
  __device__ __forceinline__ Pack<T, Lanes> operator()(const Pack<T, Lanes> (&in)[Inputs]) const {
    return apply(in, std::make_index_sequence<Inputs>());
  }

  template <int Lanes, size_t... I>
  __device__ __forceinline__ Pack<T, Lanes> apply(const Pack<T, Lanes> (&in)[Inputs],
                                                  std::index_sequence<I...>) const {
    Math results[Lanes];
    if constexpr (HasQuickForm<Op>) {
      bool is_unsure = false;
#pragma unroll
      for (int j = 0; j < Lanes; ++j) {
        results[j] = op.quick(value_of(I, in[I], j)...);
        is_unsure |= isnan(results[j]);
      }
      if (!is_unsure) return narrowed<T>(results);
    }
#pragma unroll
    for (int j = 0; j < Lanes; ++j) results[j] = op(value_of(I, in[I], j)...);
    return narrowed<T>(results);
  }

  // Half types leave so little time for each element that every instruction counts.
  template <int Lanes>
  __device__ __forceinline__ Math value_of(int input, const Pack<T, Lanes>& pack, int j) const {
    if constexpr (std::is_same_v<T, c10::BFloat16> && Lanes > 1) {
      // One permutation takes the constant, or puts a lane above two of its bytes, which are 0.
      const uint32_t pair = bits_as<Pack<uint32_t, Lanes / 2>>(pack).lane[j / 2];
      const uint32_t bytes = is_constant[input] ? 0x7654 : j % 2 ? 0x3244 : 0x1044;
      return __uint_as_float(__byte_perm(pair, __float_as_uint(constant[input]), bytes));
    } else {
      return is_constant[input] ? constant[input] : static_cast<Math>(pack.lane[j]);
    }
  }
};

// One word for each thread leaves too few bytes in flight to keep memory busy. So if only one input
// is dense, each block sends for the part that a later one will find in the L2 cache.
struct Lookahead {
  static constexpr int kBlocks = 512, kLine = 128, kBlockBytes = kThreads * 16;

  int64_t start;    // Of what block 0 sends for.
  uint32_t blocks;  // Those that send for anything.

  static Lookahead of(const Walk& input) {
    const int64_t whole = (input.end - input.begin) / kBlockBytes;
    return {input.begin + kBlocks * kBlockBytes, uint32_t(std::max<int64_t>(whole - kBlocks, 0))};
  }

  __device__ __forceinline__ void send() const {
    if (threadIdx.x >= kBlockBytes / kLine || blockIdx.x >= blocks) return;
    prefetch(start + int64_t{blockIdx.x} * kBlockBytes + threadIdx.x * kLine);
  }
};

template <class F>
struct Dense {
  static constexpr int kSize = sizeof(typename F::Element);
  static constexpr int kResident = kSize == 2 || kSize == 4 ? 8 : 4;
  F formula;
  uint32_t numel;
  typename F::Element* output;
  Lookahead lookahead;
  Words words[F::kInputs];
  Walk inputs[F::kInputs];
};

// Words run on across the ends of rows, so rows of any length leave no partial word.
template <class F>
__global__ void __launch_bounds__(kThreads, resident(Dense<F>::kResident))
    dense_kernel(const __grid_constant__ Dense<F> call) {
  using T = typename F::Element;
  const uint32_t thread = blockIdx.x * kThreads + threadIdx.x;
  const uint32_t packs = call.numel / kWide<T>;
  if (thread < packs) {
    uint4 words[F::kInputs] = {};
#pragma unroll
    for (int i = 0; i < F::kInputs; ++i) {
      if (call.words[i] != Words::kDense) continue;
      words[i] = (&element_at<uint4>(call.inputs[i].begin))[thread];
    }
    call.lookahead.send();
#pragma unroll
    for (int i = 0; i < F::kInputs; ++i) {
      if (call.words[i] == Words::kDense || call.formula.is_constant[i]) continue;
      words[i] = word_at<T>(call.inputs[i], call.words[i], thread * kWide<T>);
    }
    Pack<T> in[F::kInputs];
#pragma unroll
    for (int i = 0; i < F::kInputs; ++i) in[i] = bits_as<Pack<T>>(words[i]);
    __stwb(reinterpret_cast<uint4*>(call.output) + thread, bits_as<uint4>(call.formula(in)));
  } else if (const uint32_t index = packs * kWide<T> + thread - packs; index < call.numel) {
    Pack<T, 1> in[F::kInputs] = {};
#pragma unroll
    for (int i = 0; i < F::kInputs; ++i) {
      if (call.formula.is_constant[i]) continue;
      in[i].lane[0] = element_at<T>(call.inputs[i].at(index).address);
    }
    call.output[index] = call.formula(in).lane[0];
  }
}

template <class F>
struct Tiled {
  static constexpr int kResident = sizeof(typename F::Element) == 1 || F::kInputs > 2 ? 4 : 6;
  F formula;
  Tiles tiles;
  Plane inputs[F::kInputs];
};

template <class F>
__global__ void __launch_bounds__(kThreads, resident(Tiled<F>::kResident))
    tiled_kernel(const __grid_constant__ Tiled<F> call) {
  using T = typename F::Element;
  extern __shared__ uint4 shared[];
  const Tile tile = call.tiles.at(blockIdx.x);
#pragma unroll
  for (int i = 0; i < F::kInputs; ++i) {
    if (!call.formula.is_constant[i]) Buffered<T>::fetch(shared, call.tiles, tile, call.inputs[i]);
  }
  const int64_t output = tile.origin(call.tiles.output);
  await_copies();
#pragma unroll 1
  for (int step = 0; step < kTileSteps; ++step) {
    const TileSlot slot = call.tiles.template slot<T, true>(tile, output, step);
    if (slot.count <= 0) continue;
    Pack<T> in[F::kInputs] = {};
#pragma unroll
    for (int i = 0; i < F::kInputs; ++i) {
      if (call.formula.is_constant[i]) continue;
      in[i] = Buffered<T>::read(shared, tile, call.inputs[i], slot, step);
    }
    store(slot, call.formula(in));
  }
}

template <class F>
struct ByRows {
  // As many blocks on a multiprocessor as leave each thread the registers that it needs.
  static constexpr int kSize = sizeof(typename F::Element);
  static constexpr int kResident = kSize == 1 || kSize > 4 ? 4 : F::kInputs > 2 ? 6 : 8;
  F formula;
  Rows rows;
  RowOperand inputs[F::kInputs];
};

template <class F>
__global__ void __launch_bounds__(kThreads, resident(ByRows<F>::kResident))
    rows_kernel(const __grid_constant__ ByRows<F> call) {
  using T = typename F::Element;
  const RowSlot slot = call.rows.template of_thread<T>();
  if (slot.count <= 0) return;
  Load<T> loads[F::kInputs];
#pragma unroll
  for (int i = 0; i < F::kInputs; ++i) {
    if (!call.formula.is_constant[i]) call.inputs[i].start(loads[i], slot);
  }
  Pack<T> in[F::kInputs];
#pragma unroll
  for (int i = 0; i < F::kInputs; ++i) in[i] = loads[i].finish();
  store(slot, call.formula(in));
}

template <class F>
struct Patched {
  F formula;
  Patches patches;
  Window inputs[F::kInputs];  // A constant's has strides of 0.
};

template <class F>
__global__ void __launch_bounds__(kThreads)
    patched_kernel(const __grid_constant__ Patched<F> call) {
  using T = typename F::Element;
  extern __shared__ uint4 shared[];
  const Patch patch = call.patches.template at<T>(blockIdx.x);
  const char* origins[F::kInputs];
#pragma unroll
  for (int i = 0; i < F::kInputs; ++i) {
    origins[i] = call.formula.is_constant[i] ? reinterpret_cast<const char*>(shared)
                                             : call.inputs[i].template fetch<T>(shared, patch);
  }
  await_copies();
  call.patches.template write<T>(patch, [&](int row, int col) {
    Pack<T, 1> in[F::kInputs];
#pragma unroll
    for (int i = 0; i < F::kInputs; ++i) {
      in[i].lane[0] = call.inputs[i].template read<T>(origins[i], row, col);
    }
    return call.formula(in).lane[0];
  });
}

template <class F>
struct Strided {
  static constexpr int kSteps = sizeof(typename F::Element) < 8 ? 4 : 2;
  F formula;
  uint32_t numel;
  Walk output, inputs[F::kInputs];
};

template <class F>
__global__ void __launch_bounds__(kThreads)
    strided_kernel(const __grid_constant__ Strided<F> call) {
  using T = typename F::Element;
  constexpr int kSteps = Strided<F>::kSteps;
  const uint32_t first = blockIdx.x * kSteps * kThreads + threadIdx.x;
  Pack<T, 1> in[kSteps][F::kInputs] = {};
#pragma unroll
  for (int i = 0; i < F::kInputs; ++i) {
    if (call.formula.is_constant[i]) continue;
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const uint32_t index = min(first + step * kThreads, call.numel - 1);
      in[step][i].lane[0] = element_at<T>(call.inputs[i].at(index).address);
    }
  }
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    if (const uint32_t index = first + step * kThreads; index < call.numel) {
      element_at<T>(call.output.at(index).address) = call.formula(in[step]).lane[0];
    }
  }
}

template <class F>
struct Casting {
  static constexpr int kResident = sizeof(typename F::Element) == 2 && F::kInputs > 2 ? 6 : 8;
  F formula;
  uint32_t numel;
  Stored output, inputs[F::kInputs];
  Lookahead lookahead;
};

template <class F>
__global__ void __launch_bounds__(kThreads, resident(Casting<F>::kResident))
    casting_kernel(const __grid_constant__ Casting<F> call) {
  using T = typename F::Element;
  const uint32_t index = (blockIdx.x * kThreads + threadIdx.x) * kWide<T>;
  if (index >= call.numel) return;
  const int count = min(call.numel - index, static_cast<uint32_t>(kWide<T>));
  uint4 words[F::kInputs] = {};
  bool gathers[F::kInputs] = {}, repeats[F::kInputs] = {};
  // A gather waits for its loads, so the others are started first.
#pragma unroll
  for (int i = 0; i < F::kInputs; ++i) {
    if (call.formula.is_constant[i]) continue;
    if (call.inputs[i].is_in_words && count == kWide<T>) {
      words[i] = call.inputs[i].template load<T>(call.inputs[i].dense_address(index));
      continue;
    }
    const Position at = call.inputs[i].walk.at(index);
    if (call.inputs[i].template is_one_access<T>(at)) {
      words[i] = call.inputs[i].template load<T>(at.address);
    } else if (call.inputs[i].template is_one_element<T>(at)) {
      words[i] = call.inputs[i].template load_first<T>(at);
      repeats[i] = true;
    } else {
      gathers[i] = true;
    }
  }
  call.lookahead.send();
#pragma unroll
  for (int i = 0; i < F::kInputs; ++i) {
    const Stored& input = call.inputs[i];
    if (gathers[i]) words[i] = input.gather<T>(input.walk.at(index), index, count);
  }
  Pack<T> in[F::kInputs] = {};
#pragma unroll
  for (int i = 0; i < F::kInputs; ++i) {
    if (!call.formula.is_constant[i]) in[i] = call.inputs[i].template values_in<T>(words[i]);
    if (repeats[i]) in[i] = bits_as<Pack<T>>(repeated(in[i].lane[0]));
  }
  call.output.store(index, count, call.formula(in));
}

template <class F>
void launch_casting(const F& formula, const Pointwise& call, const Layout& layout) {
  const auto stored = [&](int k) { return Stored(layout, k, call.stored[k]); };
  Casting<F> casting{formula, static_cast<uint32_t>(layout.numel()), stored(0)};
  for (int i = 0; i < F::kInputs; ++i) {
    if (!formula.is_constant[i]) casting.inputs[i] = stored(call.operand_of(i));
  }
  const auto is_wide = [](const Stored& input) {
    return input.is_in_words && input.size == sizeof(typename F::Element);
  };
  if (std::ranges::count_if(casting.inputs, is_wide) == 1) {
    casting.lookahead = Lookahead::of(std::ranges::find_if(casting.inputs, is_wide)->walk);
  }
  const int64_t per_block = kThreads * kWide<typename F::Element>;
  launch(casting_kernel<F>, ceil_div(casting.numel, per_block), casting);
}

template <class F>
void launch_dense(const F& formula, const Pointwise& call, const Layout& layout) {
  using T = typename F::Element;
  const uint32_t numel = layout.numel();
  Dense<F> dense{formula, numel, reinterpret_cast<T*>(layout.address[0])};
  for (int i = 0; i < F::kInputs; ++i) {
    if (formula.is_constant[i]) continue;
    dense.inputs[i] = Walk(layout, call.operand_of(i));
    dense.words[i] = words_of(layout, call.operand_of(i));
  }
  if (std::ranges::count(dense.words, Words::kDense) == 1) {
    const int only = std::ranges::find(dense.words, Words::kDense) - dense.words;
    dense.lookahead = Lookahead::of(dense.inputs[only]);
  }
  launch(dense_kernel<F>, ceil_div(numel / kWide<T> + numel % kWide<T>, kThreads), dense);
}

template <class F>
void launch_tiled(const F& formula, const Pointwise& call, const Tiling& tiling) {
  Tiled<F> tiled{formula, tiling.tiles};
  for (int i = 0; i < F::kInputs; ++i) {
    if (!formula.is_constant[i]) tiled.inputs[i] = tiling.plane(call.operand_of(i));
  }
  launch(tiled_kernel<F>, tiling.blocks, tiled, (call.layout.operands - 1) * kTileBytes);
}

template <class F>
void launch_rows(const F& formula, const Pointwise& call, const Layout& layout, const Rows& rows) {
  ByRows<F> by_rows{formula, rows};
  for (int i = 0; i < F::kInputs; ++i) {
    if (!formula.is_constant[i]) by_rows.inputs[i] = RowOperand(layout, call.operand_of(i));
  }
  launch(rows_kernel<F>, rows.blocks(), by_rows);
}

template <class F>
void launch_patched(const F& formula, const Pointwise& call, Patching patching) {
  Patched<F> patched{formula, patching.patches};
  for (int i = 0; i < F::kInputs; ++i) {
    if (!formula.is_constant[i]) patched.inputs[i] = patching.add_window(call.operand_of(i));
  }
  launch(patched_kernel<F>, patching.blocks, patched, patching.shared_bytes);
}

template <class F>
void launch_strided(const F& formula, const Pointwise& call, const Layout& layout) {
  Strided<F> strided{formula, static_cast<uint32_t>(layout.numel()), Walk(layout, 0)};
  for (int i = 0; i < F::kInputs; ++i) {
    if (!formula.is_constant[i]) strided.inputs[i] = Walk(layout, call.operand_of(i));
  }
  launch(strided_kernel<F>, ceil_div(strided.numel, kThreads * strided.kSteps), strided);
}

// Runs a pointwise op whose lambda takes `Inputs` values of at::opmath_type<T> and returns one.
template <class T, int Inputs, class Op>
void loop(const Pointwise& call, const Op& op) {
  Formula<T, Inputs, Op> formula{op};
  for (int i = 0; i < Inputs; ++i) {
    formula.is_constant[i] = call.constants[i].has_value();
    if (call.constants[i]) formula.constant[i] = call.constant<at::opmath_type<T>>(i);
  }
  for_each_launch(call.layout, [&](const Layout& layout) {
    const int operands = layout.operands;
    if constexpr (kCastsOperands<T>) {
      if (!call.stored.empty()) return launch_casting(formula, call, layout);
    }
    if (runs_in_words(layout)) {
      launch_dense(formula, call, layout);
    } else if (const auto tiling = Tiling::of(layout, operands, /*width_log2=*/8);
               tiling && tiling->aligned) {
      launch_tiled(formula, call, *tiling);
    } else if (const auto rows = Rows::of(layout, operands)) {
      launch_rows(formula, call, layout, *rows);
    } else if (const auto patching = Patching::of(layout, operands)) {
      launch_patched(formula, call, *patching);
    } else {
      launch_strided(formula, call, layout);
    }
  });
}

}  // namespace atenport::cuda
