// A contiguous slice that fits in registers or in shared memory is read once: totalled there, and
// scaled on its way out. So is one that a team of blocks can hold (renorm_teams.cu). Any other is
// read twice, first for its factor and then to be scaled.
#include "common/cuda/rows.cuh"
#include "common/cuda/short_rows.cuh"
#include "renorm.cuh"

namespace atenport::cuda {

struct ShortRenorm {
  Norm<float> norm;
  ShortRows rows;
  int64_t out, self, out_stride, self_stride;
};

template <class T>
__global__ void __launch_bounds__(kThreads, resident(6))
    short_kernel(const __grid_constant__ ShortRenorm call) {
  __shared__ float exchange[kThreads];
  const ShortRows& rows = call.rows;
  uint4 held[ShortRows::kSteps];
  const int64_t self = call.self + rows.row() * call.self_stride;
  rows.load(held, self);
  rows.look_ahead(self, call.self_stride);
  float total = 0;
  call.norm.with_adder([&](const auto& add) {
#pragma unroll
    for (int step = 0; step < ShortRows::kSteps; ++step) {
      if (!rows.has(step)) break;
      const auto pack = bits_as<Pack<T>>(held[step]);
#pragma unroll
      for (const T element : pack.lane) total = add(total, static_cast<float>(element));
    }
  });
  const float factor = call.norm.factor(merge_totals(call.norm, total, rows.group(), 1, exchange));
  if (call.out == call.self && factor == 1) return;
  uint4* const out = &element_at<uint4>(call.out + rows.row() * call.out_stride);
#pragma unroll
  for (int step = 0; step < ShortRows::kSteps; ++step) {
    if (!rows.has(step)) break;
    const auto pack = bits_as<Pack<T>>(held[step]);
    float products[kWide<T>];
#pragma unroll
    for (int j = 0; j < kWide<T>; ++j) products[j] = static_cast<float>(pack.lane[j]) * factor;
    __stwb(out + rows.word(step), bits_as<uint4>(narrowed<T>(products)));
  }
}

template <class T>
struct HeldRows {
  Norm<RealOf<T>> norm;
  Walk self;  // For its bounds.
  int64_t out, out_stride, self_stride, rows;
  int length, words;  // A row's elements, and the most words that they can touch.
  int group_log2;     // The threads for each row.
  bool in_place;
};

template <class T>
__global__ void __launch_bounds__(kThreads) held_kernel(const __grid_constant__ HeldRows<T> call) {
  using Real = RealOf<T>;
  extern __shared__ uint4 shared[];
  const int group = 1 << call.group_log2, member = threadIdx.x & (group - 1);
  const int row_in_block = threadIdx.x >> call.group_log2;
  const int64_t row = int64_t{blockIdx.x} * (kThreads >> call.group_log2) + row_in_block;
  const int words = row < call.rows ? call.words : 0;
  // A shifted read may reach one word past either end of the row's.
  uint4* held = shared + kThreads * sizeof(Real) / 16 + row_in_block * call.words;
  const int64_t source = call.self.begin + row * call.self_stride;
  const int64_t target = call.out + row * call.out_stride;

#pragma unroll 2
  for (int word = member; word < words; word += group) {
    const Slot slot = slot_of_run<T>(source, call.length, word);
    if (slot.count == kWide<T> || (slot.count > 0 && call.self.holds(slot.address, 16))) {
      __pipeline_memcpy_async(held + word, &element_at<uint4>(slot.address), 16);
    } else if (slot.count > 0) {
      held[word] = load_clipped<T>(call.self, slot.address);
    }
  }
  await_copies();

  Real total = 0;
  call.norm.with_adder([&](const auto& add) {
#pragma unroll 1
    for (int word = member; word < words; word += group) {
      const Slot slot = slot_of_run<T>(source, call.length, word);
      const Pack<T> pack = only_lanes(bits_as<Pack<T>>(held[word]), slot.first, slot.count);
#pragma unroll
      for (const T element : pack.lane)
        total = add(total, static_cast<at::opmath_type<T>>(element));
    }
  });
  total = merge_totals(call.norm, total, group, 1, reinterpret_cast<Real*>(shared));
  const Real factor = call.norm.factor(total);
  if (call.in_place && factor == 1) return;

  const int skew = static_cast<int>(source & 15) - static_cast<int>(target & 15);
#pragma unroll 1
  for (int word = member; word < words; word += group) {
    const Slot slot = slot_of_run<T>(target, call.length, word);
    if (slot.count <= 0) break;
    Load<T> load{held[word - (skew < 0)], {}, skew & 15};
    if (skew) load.high = held[word + (skew > 0)];
    Pack<T> pack = load.finish();
#pragma unroll
    for (T& element : pack.lane) element = scaled(element, factor);
    store(slot, pack);
  }
}

template <class T>
bool try_held(const Renorm& call) {
  const Layout& row = call.within;
  if (!row.is_dense(Renorm::kOut) || !row.is_dense(Renorm::kSelf)) return false;
  const int64_t length = row.numel(), out_stride = call.slices.stride[Renorm::kOut];
  const int64_t self_stride = call.slices.stride[Renorm::kSelf];
  const int64_t offsets = row.address[0] | row.address[1] | out_stride | self_stride;
  if constexpr (sizeof(T) <= 4) {
    if (const auto rows = ShortRows::of(call.slices.size, length * sizeof(T), offsets, 4)) {
      const ShortRenorm held{Norm<float>(call),          *rows,      row.address[Renorm::kOut],
                             row.address[Renorm::kSelf], out_stride, self_stride};
      launch(short_kernel<T>, rows->blocks(), held);
      return true;
    }
  }
  const bool aligned = offsets % 16 == 0;
  const int64_t words = ceil_div(length + (aligned ? 0 : kWide<T> - 1), kWide<T>);
  // Four words for each thread, but enough threads to a row that they touch whole sectors.
  const int group = std::max(power_of_two_from(words / 4), power_of_two_from(words / 2, 8));
  const int64_t bytes = kThreads * sizeof(RealOf<T>) + (kThreads / group * words + 1) * 16;
  // Two blocks should fit in a multiprocessor, so that one loads while the other stores.
  if (bytes > shared_memory_limit() / 2) return false;

  HeldRows<T> rows{Norm<RealOf<T>>(call),
                   Walk(row, Renorm::kSelf),
                   row.address[Renorm::kOut],
                   out_stride,
                   self_stride,
                   call.slices.size,
                   static_cast<int>(length),
                   static_cast<int>(words),
                   __builtin_ctz(group),
                   call.in_place()};
  rows.self.end += (call.slices.size - 1) * self_stride;
  launch(held_kernel<T>, ceil_div(call.slices.size, kThreads / group), rows, bytes);
  return true;
}

struct ScaledRows {
  Rows rows;
  RowOperand self, factors;
};

template <class T>
__global__ void __launch_bounds__(kThreads) rows_kernel(const __grid_constant__ ScaledRows call) {
  using Real = RealOf<T>;
  constexpr int kFactorWords = ceil_div(kWide<T>, kWide<Real>);
  const RowSlot slot = call.rows.of_thread<T>();
  if (slot.count <= 0) return;
  Load<T> load;
  Load<Real> factors[kFactorWords];
  call.self.start(load, slot);
#pragma unroll
  for (int i = 0; i < kFactorWords; ++i) {
    RowSlot part = slot;
    part.col += i * kWide<Real>;
    call.factors.start(factors[i], part);
  }
  Pack<T> pack = load.finish();
#pragma unroll
  for (int i = 0; i < kFactorWords; ++i) {
    const Pack<Real> factor = factors[i].finish();
#pragma unroll
    for (int j = 0; j < kWide<T> / kFactorWords; ++j) {
      T& element = pack.lane[i * kWide<Real> + j];
      element = scaled(element, factor.lane[j]);
    }
  }
  store(slot, pack);
}

struct ScaledPatches {
  Patches patches;
  Window self;
  Walk factors;
  int across, down;  // The steps between factors.
};

template <class T>
__global__ void __launch_bounds__(kThreads)
    patches_kernel(const __grid_constant__ ScaledPatches call) {
  extern __shared__ uint4 shared[];
  const Patch patch = call.patches.at<T>(blockIdx.x);
  const char* origin = call.self.fetch<T>(shared, patch);
  const auto* factors = &element_at<RealOf<T>>(call.factors.at(patch.first).address);
  await_copies();
  call.patches.write<T>(patch, [&](int row, int col) {
    const auto factor = __ldg(factors + row * call.down + col * call.across);
    return scaled(call.self.read<T>(origin, row, col), factor);
  });
}

constexpr int kElementsPerThread = 4;

struct ScaledElements {
  Walk out, self, factors;
  uint32_t numel;
};

template <class T>
__global__ void __launch_bounds__(kThreads)
    elements_kernel(const __grid_constant__ ScaledElements call) {
  const uint32_t first = blockIdx.x * kElementsPerThread * kThreads + threadIdx.x;
  T values[kElementsPerThread];
#pragma unroll
  for (int step = 0; step < kElementsPerThread; ++step) {
    const uint32_t index = min(first + step * kThreads, call.numel - 1);
    values[step] = scaled(element_at<T>(call.self.at(index).address),
                          element_at<RealOf<T>>(call.factors.at(index).address));
  }
#pragma unroll
  for (int step = 0; step < kElementsPerThread; ++step) {
    const uint32_t index = first + step * kThreads;
    if (index < call.numel) element_at<T>(call.out.at(index).address) = values[step];
  }
}

template <class T>
void launch_scaling(const Layout& layout) {
  constexpr int kFactorSize = sizeof(RealOf<T>);
  if (const auto rows = Rows::of(layout, 2)) {
    Layout of_factors = layout;
    of_factors.item_size = kFactorSize;
    const ScaledRows call{*rows, {layout, Renorm::kSelf}, {of_factors, Renorm::kFactor}};
    return launch(rows_kernel<T>, rows->blocks(), call);
  }
  if (auto patching = Patching::of(layout, 2)) {
    const auto& dims = patching->layout.dims;
    const ScaledPatches call{patching->patches,
                             patching->add_window(Renorm::kSelf),
                             {patching->layout, Renorm::kFactor},
                             static_cast<int>(dims[0].stride[Renorm::kFactor] / kFactorSize),
                             static_cast<int>(dims[1].stride[Renorm::kFactor] / kFactorSize)};
    return launch(patches_kernel<T>, patching->blocks, call, patching->shared_bytes);
  }
  const ScaledElements call{{layout, Renorm::kOut},
                            {layout, Renorm::kSelf},
                            {layout, Renorm::kFactor},
                            static_cast<uint32_t>(layout.numel())};
  launch(elements_kernel<T>, ceil_div(call.numel, kElementsPerThread * kThreads), call);
}

void renorm(const Renorm& call) {
  ATENPORT_DISPATCH_FLOATS(call.dtype, "renorm", [&] {
    if (try_held<scalar_t>(call) || try_teams(call)) return;
    const c10::DataPtr factors = factors_of(call);
    const auto address = reinterpret_cast<int64_t>(factors.get());
    for_each_launch(call.with_factors(address, sizeof(RealOf<scalar_t>)), launch_scaling<scalar_t>);
  });
}

ATENPORT_KERNEL(renorm_kernel, cuda, renorm);

}  // namespace atenport::cuda
