// The first pass over slices of any layout. Each block totals a chunk of some slices, and a second
// kernel merges the chunks. There are no atomics, so every run gives the same bits.
#include <vector>

#include "renorm.cuh"

namespace atenport::cuda {

constexpr int kLoadsInFlight = 4;
constexpr int64_t kEnoughBlocks = 1024;

// A thread reads pieces of up to one word. Their lanes are neighbouring slices if those are
// contiguous; otherwise they are neighbouring elements of one slice, or a single element.
template <class T>
struct Totals {
  Norm<RealOf<T>> norm;
  RealOf<T>* totals;  // Chunk after chunk.
  int64_t slices, slice_stride;
  Walk lines;  // Those of the first slice, but with the bounds of all.
  int64_t element_stride;
  int line_length, elements_per_piece, slices_per_piece;
  Divider pieces_per_line;
  uint32_t pieces, pieces_per_chunk, chunks;
  int width, depth;  // A block's threads across slices, and within each.
};

template <class T>
__global__ void __launch_bounds__(kThreads) totals_kernel(const __grid_constant__ Totals<T> call) {
  using Real = RealOf<T>;
  __shared__ Real exchange[kThreads];
  const bool across = call.slices_per_piece > 1;
  const int x = across ? threadIdx.x % call.width : threadIdx.x / call.depth;
  const int y = across ? threadIdx.x / call.width : threadIdx.x % call.depth;
  const uint32_t strips = gridDim.x / call.chunks;
  const uint32_t chunk = blockIdx.x / strips, strip = blockIdx.x % strips;
  const int64_t slice = (int64_t{strip} * call.width + x) * call.slices_per_piece;
  const int64_t offset = slice * call.slice_stride;
  const uint32_t begin = chunk * call.pieces_per_chunk;
  const uint32_t end = slice < call.slices ? min(begin + call.pieces_per_chunk, call.pieces) : 0;

  Real totals[kWide<T>] = {};
#pragma unroll 1
  for (uint32_t first = begin + y; first < end; first += kLoadsInFlight * call.depth) {
    Load<T> loads[kLoadsInFlight];
    int counts[kLoadsInFlight] = {};
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      const uint32_t piece = first + i * call.depth;
      if (piece >= end) continue;
      const auto [line, number] = call.pieces_per_line.divmod(piece);
      const int index = number * call.elements_per_piece;
      counts[i] = across ? kWide<T> : min(call.elements_per_piece, call.line_length - index);
      loads[i].start(call.lines,
                     call.lines.at(line).address + index * call.element_stride + offset);
    }
    Pack<T> packs[kLoadsInFlight];
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) packs[i] = only_lanes(loads[i].finish(), 0, counts[i]);
    call.norm.with_adder([&](const auto& add) {
#pragma unroll
      for (int n = 0; n < kLoadsInFlight * kWide<T>; ++n) {
        const int j = n % kWide<T>;
        totals[j] = add(totals[j], static_cast<at::opmath_type<T>>(packs[n / kWide<T>].lane[j]));
      }
    });
  }

#pragma unroll
  for (int j = 1; j < kWide<T>; ++j) {
    if (!across) totals[0] = call.norm.merge(totals[0], totals[j]);
  }
#pragma unroll
  for (int j = 0; j < kWide<T>; ++j) {
    if (j >= call.slices_per_piece) break;
    if (j > 0) __syncthreads();
    const Real total =
        merge_totals(call.norm, totals[j], call.depth, across ? call.width : 1, exchange);
    if (y == 0 && slice + j < call.slices) call.totals[chunk * call.slices + slice + j] = total;
  }
}

template <class Real>
struct Factors {
  Norm<Real> norm;
  Real* totals;  // The first chunk's are replaced by the factors.
  int64_t slices, chunks;
  int group;  // The threads for each slice.
};

template <class Real>
__global__ void __launch_bounds__(kThreads) factors_kernel(const Factors<Real> call) {
  __shared__ Real exchange[kThreads];
  const int64_t slice = int64_t{blockIdx.x} * (kThreads / call.group) + threadIdx.x / call.group;
  const int member = threadIdx.x % call.group;
  Real total = 0;
#pragma unroll 4
  for (int64_t chunk = member; slice < call.slices && chunk < call.chunks; chunk += call.group) {
    total = call.norm.merge(total, call.totals[chunk * call.slices + slice]);
  }
  total = merge_totals(call.norm, total, call.group, 1, exchange);
  if (member == 0 && slice < call.slices) call.totals[slice] = call.norm.factor(total);
}

// `part` is some or all of the first slice.
template <class T>
Totals<T> plan_totals(const Renorm& call, const Layout& part) {
  const Dim line = part.dims.empty() ? Dim{} : part.dims[0];
  const int64_t slice_stride = call.slices.stride[Renorm::kSelf];
  const bool contiguous = line.size > 1 && line.stride[0] == sizeof(T);
  const bool across = !contiguous && slice_stride == sizeof(T) && kWide<T> > 1;
  Totals<T> plan{Norm<RealOf<T>>(call), nullptr, call.slices.size, slice_stride};
  plan.lines = Walk(part, 0, std::min<size_t>(part.dims.size(), 1));
  plan.lines.end += (call.slices.size - 1) * slice_stride;
  plan.element_stride = line.stride[0];
  plan.line_length = line.size;
  plan.elements_per_piece = contiguous ? kWide<T> : 1;
  plan.slices_per_piece = across ? kWide<T> : 1;
  plan.pieces_per_line = Divider(ceil_div(line.size, plan.elements_per_piece));
  plan.pieces = part.numel() / line.size * plan.pieces_per_line.divisor;

  const int64_t columns = ceil_div(call.slices.size, plan.slices_per_piece);
  plan.depth = power_of_two_from(ceil_div(plan.pieces, kLoadsInFlight));
  if (across) plan.depth = std::min(plan.depth, kThreads / power_of_two_from(columns, kWarp));
  plan.width = kThreads / plan.depth;
  const int64_t round = kLoadsInFlight * plan.depth;
  const int64_t wanted = ceil_div(kEnoughBlocks, ceil_div(columns, plan.width));
  plan.pieces_per_chunk = round * std::max<int64_t>(ceil_div(plan.pieces, wanted * round), 2);
  plan.chunks = ceil_div(plan.pieces, plan.pieces_per_chunk);
  return plan;
}

template <class T>
c10::DataPtr factors_of(const Renorm& call) {
  using Real = RealOf<T>;
  const int64_t slices = call.slices.size;
  std::vector<Totals<T>> plans;
  int64_t chunks = 0;
  for_each_launch(led_by_input(call.within), [&](const Layout& part) {
    plans.push_back(plan_totals<T>(call, part));
    chunks += plans.back().chunks;
  });
  auto memory = c10::cuda::CUDACachingAllocator::get()->allocate(chunks * slices * sizeof(Real));
  Real* const totals = static_cast<Real*>(memory.get());
  Real* next = totals;
  for (Totals<T>& plan : plans) {
    plan.totals = std::exchange(next, next + plan.chunks * slices);
    const int64_t strips = ceil_div(slices, plan.width * plan.slices_per_piece);
    launch(totals_kernel<T>, strips * plan.chunks, plan);
  }
  const int group = power_of_two_from(ceil_div(chunks, 4));
  launch(factors_kernel<Real>, ceil_div(slices, kThreads / group),
         Factors<Real>{Norm<Real>(call), totals, slices, chunks, group});
  return memory;
}

c10::DataPtr factors_of(const Renorm& call) {
  return ATENPORT_DISPATCH_FLOATS(call.dtype, "renorm", [&] { return factors_of<scalar_t>(call); });
}

}  // namespace atenport::cuda
