// The loop of the pointwise CUDA ports. An op is one device lambda on single values, and `loop`
// picks a kernel for it by layout alone:
//
//   dense   every operand is contiguous and aligned: no index arithmetic at all
//   tiled   an input is contiguous along another dim than the output (tiles.cuh)
//   packed  anything else: broadcasts, gaps between rows, odd offsets (packs.cuh)
#pragma once

#include <ATen/OpMathType.h>

#include "common/cuda/tiles.cuh"
#include "common/kernel.h"

namespace atenport::cuda {

template <class T, int Inputs, class Op>
struct Formula {
  using Element = T;
  using Math = at::opmath_type<T>;
  static constexpr int kInputs = Inputs;

  Op op;
  bool is_constant[Inputs];
  Math constant[Inputs];

  template <int Lanes>
  __device__ __forceinline__ Pack<T, Lanes> operator()(const Pack<T, Lanes> (&in)[Inputs]) const {
    return apply(in, std::make_index_sequence<Inputs>());
  }

  template <int Lanes, size_t... I>
  __device__ __forceinline__ Pack<T, Lanes> apply(const Pack<T, Lanes> (&in)[Inputs],
                                                  std::index_sequence<I...>) const {
    Pack<T, Lanes> result;
#pragma unroll
    for (int j = 0; j < Lanes; ++j) {
      const Math value = op((is_constant[I] ? constant[I] : static_cast<Math>(in[I].lane[j]))...);
      result.lane[j] = static_cast<T>(value);
    }
    return result;
  }
};

template <class F>
struct Dense {
  F formula;
  uint32_t numel;
  typename F::Element* output;
  const typename F::Element* inputs[F::kInputs];
};

template <class F>
__global__ void __launch_bounds__(kThreads) dense_kernel(const __grid_constant__ Dense<F> call) {
  using T = typename F::Element;
  const uint32_t thread = blockIdx.x * kThreads + threadIdx.x;
  const uint32_t packs = call.numel / kWide<T>;
  if (thread < packs) {
    Pack<T> in[F::kInputs] = {};
#pragma unroll
    for (int i = 0; i < F::kInputs; ++i) {
      if (call.formula.is_constant[i]) continue;
      in[i] = bits_as<Pack<T>>(reinterpret_cast<const uint4*>(call.inputs[i])[thread]);
    }
    reinterpret_cast<uint4*>(call.output)[thread] = bits_as<uint4>(call.formula(in));
  } else if (const uint32_t index = packs * kWide<T> + thread - packs; index < call.numel) {
    Pack<T, 1> in[F::kInputs] = {};
#pragma unroll
    for (int i = 0; i < F::kInputs; ++i) {
      if (!call.formula.is_constant[i]) in[i].lane[0] = call.inputs[i][index];
    }
    call.output[index] = call.formula(in).lane[0];
  }
}

template <class F, int Lanes>
struct Packed {
  // Single small elements need several in flight per thread to keep the memory busy.
  static constexpr int kSteps = Lanes * sizeof(typename F::Element) < 8 ? 2 : 1;
  F formula;
  Slots<typename F::Element, Lanes> slots;
  Walk inputs[F::kInputs];
};

template <class F, int Lanes>
__global__ void __launch_bounds__(kThreads)
    packed_kernel(const __grid_constant__ Packed<F, Lanes> call) {
  using T = typename F::Element;
  constexpr int kSteps = Packed<F, Lanes>::kSteps;
  Slot slots[kSteps];
  Load<T, Lanes> loads[kSteps][F::kInputs];
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    slots[step] = call.slots[(blockIdx.x * kSteps + step) * kThreads + threadIdx.x];
    if (slots[step].count <= 0) continue;
#pragma unroll
    for (int i = 0; i < F::kInputs; ++i) {
      if (!call.formula.is_constant[i]) loads[step][i].start(call.inputs[i], slots[step]);
    }
  }
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    if (slots[step].count <= 0) continue;
    Pack<T, Lanes> in[F::kInputs];
#pragma unroll
    for (int i = 0; i < F::kInputs; ++i) in[i] = loads[step][i].finish();
    store(slots[step], call.formula(in));
  }
}

template <class F>
struct Tiled {
  static constexpr int kMaxStaged = 3;  // What 64 KB of shared memory holds.
  F formula;
  Tiles<typename F::Element> tiles;
  Walk inputs[F::kInputs];
  int buffer[F::kInputs];  // An input's place in shared memory, or -1 if it is read directly.
};

template <class F>
__global__ void __launch_bounds__(kThreads) tiled_kernel(const __grid_constant__ Tiled<F> call) {
  using T = typename F::Element;
  extern __shared__ uint4 shared[];
  const Tile tile = call.tiles.of_block();
#pragma unroll 1
  for (int i = 0; i < F::kInputs; ++i) {
    if (call.buffer[i] >= 0) call.tiles.stage(shared + call.buffer[i], call.inputs[i], tile);
  }
  __syncthreads();
#pragma unroll 1
  for (int pack = threadIdx.x; pack < Tiles<T>::kPacks; pack += kThreads) {
    const Slot slot = call.tiles.slot(tile, pack);
    if (slot.count <= 0) continue;
    Load<T> loads[F::kInputs];
#pragma unroll
    for (int i = 0; i < F::kInputs; ++i) {
      if (call.buffer[i] < 0 && !call.formula.is_constant[i]) loads[i].start(call.inputs[i], slot);
    }
    Pack<T> in[F::kInputs];
#pragma unroll
    for (int i = 0; i < F::kInputs; ++i) {
      in[i] = call.buffer[i] < 0 ? loads[i].finish()
                                 : call.tiles.read(shared + call.buffer[i], tile, pack, slot);
    }
    store(slot, call.formula(in));
  }
}

template <class F>
void launch_dense(const F& formula, const Pointwise& call, const Layout& layout) {
  using T = typename F::Element;
  const uint32_t numel = layout.numel();
  Dense<F> dense{formula, numel, reinterpret_cast<T*>(layout.address[0])};
  for (int i = 0; i < F::kInputs; ++i) {
    dense.inputs[i] = reinterpret_cast<const T*>(layout.address[call.operand_of(i)]);
  }
  launch(dense_kernel<F>, ceil_div(numel / kWide<T> + numel % kWide<T>, kThreads), dense);
}

template <int Lanes, class F>
void launch_packed(const F& formula, const Pointwise& call, const Layout& layout) {
  Packed<F, Lanes> packed{formula, Slots<typename F::Element, Lanes>(layout)};
  for (int i = 0; i < F::kInputs; ++i) {
    if (!formula.is_constant[i]) packed.inputs[i] = Walk(layout, call.operand_of(i));
  }
  launch(packed_kernel<F, Lanes>, ceil_div(packed.slots.total, kThreads * packed.kSteps), packed);
}

template <class F>
void launch_tiled(const F& formula, const Pointwise& call, const Layout& layout) {
  using Grid = Tiles<typename F::Element>;
  Tiled<F> tiled{formula, Grid(layout)};
  int staged = 0;
  for (int i = 0; i < F::kInputs; ++i) {
    tiled.buffer[i] = -1;
    if (formula.is_constant[i]) continue;
    const int operand = call.operand_of(i);
    if (layout.transposed_dim(operand) == 1 && staged < tiled.kMaxStaged) {
      tiled.buffer[i] = staged++ * Grid::kStagedPacks;
      tiled.inputs[i] = Grid::by_columns(layout, operand);
    } else {
      tiled.inputs[i] = Walk(layout, operand);
    }
  }
  launch(tiled_kernel<F>, tiled.tiles.count, tiled, staged * Grid::kSharedBytes);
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
    bool dense = true;
    for (int k = 0; k < layout.operands; ++k) {
      dense &= layout.is_dense(k) && layout.address[k] % 16 == 0;
      if (const int rows = Tiles<T>::row_dim(layout, k)) {
        return launch_tiled(formula, call, Tiles<T>::with_rows(layout, rows));
      }
    }
    if (dense) return launch_dense(formula, call, layout);
    if (Slots<T, kWide<T>>::suit(layout)) return launch_packed<kWide<T>>(formula, call, layout);
    launch_packed<1>(formula, call, layout);
  });
}

}  // namespace atenport::cuda
