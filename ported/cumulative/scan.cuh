// One kernel scans along any dim of any layout, and reads and writes each element once.
//
// A block stages a tile in shared memory. Each thread totals a chunk of one chain; the block scans
// those totals and adds what earlier blocks published; each thread then scans its chunk from there.
#pragma once

#include <ATen/OpMathType.h>

#include "carries.cuh"
#include "tiling.cuh"

namespace atenport::cuda {

template <class T>
using Accumulator =
    std::conditional_t<std::is_integral_v<T> && sizeof(T) < 4, uint32_t, at::opmath_type<T>>;

template <class T>
struct TiledScan {
  ScanTiles tiles;
  Stage out, self;
  Carries<Accumulator<T>> carries;
};

// The threads that share a chain, as one of them sees them. All of a block call each method.
template <class Op, class Acc>
struct Parts {
  Acc* exchange;  // Two values for each thread.
  int count, width, part;

  // Leaves, for `at` to read, each part's value combined with up to `reach` before it.
  __device__ __forceinline__ const Acc* scan(Acc value, int reach) const {
    Acc *from = exchange + threadIdx.x, *to = from + kThreads;
    *from = value;
    __syncthreads();
#pragma unroll 1
    for (int distance = 1; distance < count; distance *= 4) {
#pragma unroll
      for (int j = 1; j < 4; ++j) {
        if (j * distance <= reach) value = Op::combine(from[-j * distance * width], value);
      }
      *to = value;
      __syncthreads();
      Acc* const read = from;
      from = to;
      to = read;
    }
    return from;
  }

  __device__ __forceinline__ Acc at(const Acc* scanned, int other) const {
    return other < 0 ? Acc(Op::kIdentity) : scanned[(other - part) * width];
  }

  // Of the first `used` parts' values.
  __device__ __forceinline__ Acc total(Acc value, int used) const {
    __syncthreads();  // The last scan may still be being read.
    return at(Parts{exchange, used, width, part}.scan(value, part), used - 1);
  }
};

// Publishes the total of this block's tile, and returns that of all tiles before it in the chain.
// Only neighbours are ever combined: scattered factors can overflow where no run of them does.
template <class Op, class Acc>
__device__ __forceinline__ Acc look_back(const Carries<Acc>& carries, const Parts<Op, Acc>& parts,
                                         int64_t chain, uint32_t step, uint32_t steps, Acc total) {
  const uint32_t last_child = (1u << carries.radix_log2) - 1;
  const uint32_t each = (last_child + parts.count - 1) / parts.count, first = parts.part * each;
  if (parts.part == 0) carries.publish(step, chain, total);
  Acc before(Op::kIdentity);
  bool ends_node = true;
#pragma unroll 1
  for (int64_t level = 0; step > 0;) {
    const uint32_t earlier = step & last_child;
    Acc run(Op::kIdentity);
#pragma unroll 1
    for (uint32_t sibling = first; sibling < min(first + each, earlier); ++sibling) {
      run = Op::combine(run, carries.await(level + step - earlier + sibling, chain));
    }
    if (earlier > 0) before = Op::combine(parts.total(run, min(parts.count, earlier)), before);
    level += steps;
    steps >>= carries.radix_log2;
    step >>= carries.radix_log2;
    ends_node &= earlier == last_child;
    if (ends_node && parts.part == 0)
      carries.publish(level + step, chain, Op::combine(before, total));
  }
  return before;
}

// Elements `begin` to `end` of one chain of a tile. It starts afresh at `restart`, and from there
// after every `period`.
template <class Op, class T>
__device__ __forceinline__ void scan_chunk(char* to, int to_pitch, const char* from, int from_pitch,
                                           int begin, int end, int restart, int period,
                                           Accumulator<T> value) {
  using Acc = Accumulator<T>;
  constexpr int kBatch = sizeof(T) <= 4 ? 8 : 32 / sizeof(T);
  from += begin * from_pitch;
  to += begin * to_pitch;
  auto load = [&](int j) { return *reinterpret_cast<const T*>(from + j * from_pitch); };
  auto advance = [&](int j, T element) {
    value = Op::combine(value, static_cast<Acc>(element));
    *reinterpret_cast<T*>(to + j * to_pitch) = static_cast<T>(value);
  };
  auto restart_at = [&](int index) {
    if (index != restart) return;
    value = Acc(Op::kIdentity);
    restart += period;
  };
  int index = begin;
#pragma unroll 1
  for (; index + kBatch <= end; index += kBatch) {
    T batch[kBatch];  // Loaded first, since the compiler must assume that stores change them.
#pragma unroll
    for (int j = 0; j < kBatch; ++j) batch[j] = load(j);
    if (restart >= index + kBatch) {
#pragma unroll
      for (int j = 0; j < kBatch; ++j) advance(j, batch[j]);
    } else {
#pragma unroll
      for (int j = 0; j < kBatch; ++j) restart_at(index + j), advance(j, batch[j]);
    }
    from += kBatch * from_pitch;
    to += kBatch * to_pitch;
  }
#pragma unroll 1
  for (int j = 0; index + j < end; ++j) restart_at(index + j), advance(j, load(j));
}

template <class Op, class T>
__global__ void __launch_bounds__(kThreads, resident(sizeof(T) <= 8 ? 6 : 4))
    scan_kernel(const __grid_constant__ TiledScan<T> call) {
  using Acc = Accumulator<T>;
  extern __shared__ uint4 shared[];
  const ScanTiles& tiles = call.tiles;
  const auto [rest, strip] = tiles.strips.divmod(blockIdx.x);
  const auto [step, plane] = tiles.planes.divmod(rest);
  const Extent<int64_t> first{int64_t{step} * tiles.size.along, int64_t{strip} * tiles.size.across};
  const Extent<int> size{
      static_cast<int>(std::min<int64_t>(tiles.size.along, tiles.total.along - first.along)),
      static_cast<int>(std::min<int64_t>(tiles.size.across, tiles.total.across - first.across))};
  const int64_t source = call.self.address_of(plane, first);
  call.self.template fetch<Bits<sizeof(T)>>(shared, source, size);

  const auto [part, column] = tiles.width.divmod(threadIdx.x);
  const int period = tiles.period.divisor, begin = part * tiles.chunk;
  const int end = column < size.across ? min(begin + tiles.chunk, size.along) : 0;
  const Extent<int> from_pitch = call.self.pitch, to_pitch = call.out.pitch;
  const char* from = call.self.place_of(shared, source);

  Acc before(Op::kIdentity);
  if (tiles.parts > 1 || call.carries.chains) {
    // Only what follows the last fresh start matters to later chunks.
    const int fresh = tiles.period.div(begin + tiles.chunk - 1) * period;
    const char* chain = from + column * from_pitch.across;
    Acc total(Op::kIdentity);
#pragma unroll 8
    for (int index = max(begin, fresh); index < end; ++index) {
      const T element = *reinterpret_cast<const T*>(chain + index * from_pitch.along);
      total = Op::combine(total, static_cast<Acc>(element));
    }
    auto* exchange = reinterpret_cast<Acc*>(shared + (call.out.start + call.out.bytes) / 16);
    const Parts<Op, Acc> parts{exchange, tiles.parts, static_cast<int>(tiles.width.divisor),
                               static_cast<int>(part)};
    const Acc* scanned = parts.scan(total, part - fresh / tiles.chunk);
    before = parts.at(scanned, part - 1);
    if (call.carries.chains) {
      const int64_t number = (int64_t{plane} * tiles.strips.divisor + strip) * parts.width + column;
      const Acc earlier = look_back(call.carries, parts, number, step, tiles.steps,
                                    parts.at(scanned, parts.count - 1));
      before = Op::combine(earlier, before);
    }
  }

  const int64_t target = call.out.address_of(plane, first);
  char* to = call.out.place_of(shared, target);
  const int restart = max(static_cast<int>(tiles.period.div(begin + period - 1)), 1) * period;
  // A tile of very short chains has more of them than there are threads.
#pragma unroll 1
  for (int chain = column; chain < size.across; chain += kThreads) {
    scan_chunk<Op, T>(to + chain * to_pitch.across, to_pitch.along,
                      from + chain * from_pitch.across, from_pitch.along, begin, end, restart,
                      period, before);
  }
  call.out.template flush<Bits<sizeof(T)>>(shared, target, size);
}

template <class Op>
void scan(const Scan& call) {
  const ScanTiling tiling(call);
  tiling.for_each_launch([&](const ScanTiles& tiles, const Stage& out, const Stage& self) {
    const int64_t strips = int64_t{tiles.strips.divisor} * tiles.planes.divisor;
    dispatch_scan(call.dtype, [&]<class T>(T) {
      TiledScan<T> arguments{tiles, out, self};
      c10::DataPtr scratch;
      if (tiling.carries()) {
        scratch = arguments.carries.allocate(strips * tiles.size.across, tiles.steps, tiles.parts);
      }
      const size_t shared_bytes = out.start + out.bytes + 2 * kThreads * sizeof(Accumulator<T>);
      launch(scan_kernel<Op, T>, strips * tiles.steps, arguments, shared_bytes);
    });
  });
}

}  // namespace atenport::cuda
