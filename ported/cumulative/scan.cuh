// One kernel scans along any dim of any layout, and reads and writes each element once.
//
// A block stages a tile in shared memory. Each thread totals a chunk of one chain; the block scans
// those totals and adds what earlier blocks published; each thread then scans its chunk from there.
// If runs.cuh leaves any such start in doubt, one thread scans each of the tile's chains instead,
// from the last value of the tile before. Short aligned chains go to short_scan.cuh.
#pragma once

#include "carries.cuh"
#include "runs.cuh"
#include "short_scan.cuh"
#include "tiling.cuh"

namespace atenport::cuda {

template <class Run>
constexpr bool kIsLarge = sizeof(Run) > sizeof(Run::number);

template <class Run>
struct TiledScan {
  ScanTiles tiles;
  Stage out, self;
  Carries<Run> carries;
};

// The threads that share a chain, as one of them sees them. All of a block call each method.
template <class Run>
struct Parts {
  // A second buffer saves a barrier, but for large runs it would cost a resident block.
  static constexpr int kBuffers = kIsLarge<Run> ? 1 : 2;

  Run* exchange;  // kBuffers runs for each thread.
  int count, width, part;

  // Leaves, for `at` to read, each part's run joined to up to `reach` before it.
  __device__ __forceinline__ const Run* scan(Run run, int reach) const {
    Run *from = exchange + threadIdx.x, *to = from + (kBuffers - 1) * kThreads;
    *from = run;
    __syncthreads();
#pragma unroll 1
    for (int distance = 1; distance < count; distance *= 4) {
#pragma unroll
      for (int j = 1; j < 4; ++j) {
        if (j * distance <= reach) run = Run(from[-j * distance * width]).then(run);
      }
      if (kBuffers == 1) __syncthreads();
      *to = run;
      __syncthreads();
      Run* const read = from;
      from = to;
      to = read;
    }
    return from;
  }

  __device__ __forceinline__ Run at(const Run* scanned, int other) const {
    return other < 0 ? Run{} : scanned[(other - part) * width];
  }

  // Of the first `used` parts' runs.
  __device__ __forceinline__ Run total(Run run, int used) const {
    __syncthreads();  // The last scan may still be being read.
    return at(Parts{exchange, used, width, part}.scan(run, part < used ? part : 0), used - 1);
  }
};

// Publishes part 0's `total`, the run of this block's tile. Returns that of all tiles before it.
template <class Run>
__device__ __forceinline__ Run look_back(const Carries<Run>& carries, const Parts<Run>& parts,
                                         int64_t chain, uint32_t step, uint32_t steps, Run total) {
  const uint32_t last_child = (1u << carries.radix_log2) - 1;
  const uint32_t each = (last_child + parts.count - 1) / parts.count, first = parts.part * each;
  if (parts.part == 0) carries.publish(step, chain, total);
  Run before;
  bool ends_node = true, has_before = false;
#pragma unroll 1
  for (int64_t level = 0; step > 0;) {
    const uint32_t earlier = step & last_child;
    Run run;
#pragma unroll 1
    for (uint32_t sibling = first; sibling < min(first + each, earlier); ++sibling) {
      const Run next = carries.await(level + step - earlier + sibling, chain);
      run = sibling == first ? next : run.then(next);
    }
    if (earlier > 0) {
      run = parts.total(run, min(parts.count, earlier));
      before = has_before ? run.then(before) : run;
      has_before = true;
    }
    level += steps;
    steps >>= carries.radix_log2;
    step >>= carries.radix_log2;
    ends_node &= earlier == last_child;
    if (ends_node && parts.part == 0) carries.publish(level + step, chain, before.then(total));
  }
  return before;
}

// Elements `begin` to `end` of one chain of a tile. It starts afresh at `restart`, and from there
// after every `period`. Returns the last running value.
template <class Op, class T>
__device__ __forceinline__ Accumulator<T> scan_chunk(char* to, int to_pitch, const char* from,
                                                     int from_pitch, int begin, int end,
                                                     int restart, int period,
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
  return value;
}

// As many blocks as have registers enough. Looking back over large runs takes the most.
template <class Run>
constexpr int blocks_for(bool may_carry) {
  if (sizeof(Run::number) > 8 || (kIsLarge<Run> && may_carry)) return 4;
  return sizeof(Run) > 16 ? 5 : 6;
}

template <class Op, class T, bool MayCarry>
__global__ void __launch_bounds__(kThreads, resident(blocks_for<RunOf<Op, T>>(MayCarry)))
    scan_kernel(const __grid_constant__ TiledScan<RunOf<Op, T>> call) {
  using Run = RunOf<Op, T>;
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
  int end = column < size.across ? min(begin + tiles.chunk, size.along) : 0;
  const Extent<int> from_pitch = call.self.pitch, to_pitch = call.out.pitch;
  const char* from = call.self.place_of(shared, source);

  const bool carries = MayCarry && call.carries.chains;
  const int64_t number =
      (int64_t{plane} * tiles.strips.divisor + strip) * tiles.width.divisor + column;
  auto publish_end = [&](Acc last) {
    call.carries.ends.publish(step * call.carries.chains + number, last);
  };

  Acc value(Op::kIdentity);
  if (tiles.parts > 1 || carries) {
    // Only what follows the last fresh start matters to later chunks.
    const int fresh = tiles.period.div(begin + tiles.chunk - 1) * period;
    const char* chain = from + column * from_pitch.across;
    auto load = [&](int index) {
      return static_cast<Acc>(*reinterpret_cast<const T*>(chain + index * from_pitch.along));
    };
    auto* exchange = reinterpret_cast<Run*>(shared + (call.out.start + call.out.bytes) / 16);
    const Parts<Run> parts{exchange, tiles.parts, static_cast<int>(tiles.width.divisor),
                           static_cast<int>(part)};
    const Run* scanned =
        parts.scan(Run::of(load, max(begin, fresh), end), part - fresh / tiles.chunk);
    Run before = parts.at(scanned, part - 1);
    if (carries) {
      // Part 0 has nothing before it, so it keeps the tile's run in the same registers.
      if (part == 0) before = parts.at(scanned, parts.count - 1);
      const Run earlier = look_back(call.carries, parts, number, step, tiles.steps, before);
      before = part == 0 ? earlier : earlier.then(before);
    }
    value = before.value();
    if constexpr (Run::kCanDoubt) {
      const bool in_doubt = begin < end && before.is_in_doubt();
      if (__syncthreads_or(in_doubt)) {
        end = part == 0 && begin < end ? size.along : 0;
        if (carries && part == 0 && in_doubt) {
          value = call.carries.ends.await((step - 1) * call.carries.chains + number);
          // NaN stays NaN, so the next tile need not wait for this one.
          if (!any_part(value, [](auto real) { return !isnan(real); })) publish_end(value);
        }
      }
    }
  }

  const int64_t target = call.out.address_of(plane, first);
  char* to = call.out.place_of(shared, target);
  const int restart = max(static_cast<int>(tiles.period.div(begin + period - 1)), 1) * period;
  // A tile of very short chains has more of them than there are threads.
#pragma unroll 1
  for (int chain = column; chain < size.across; chain += kThreads) {
    const Acc last = scan_chunk<Op, T>(to + chain * to_pitch.across, to_pitch.along,
                                       from + chain * from_pitch.across, from_pitch.along, begin,
                                       end, restart, period, value);
    const bool ends_tile = begin < end && end == size.along;
    if (Run::kCanDoubt && carries && ends_tile) publish_end(last);
  }
  call.out.template flush<Bits<sizeof(T)>>(shared, target, size);
}

template <class Op>
void scan(const Scan& call) {
  dispatch_scan(call.dtype, [&]<class T>(T) {
    if constexpr (sizeof(T) > 1 && !kIsComplex<T>) {
      if (try_short_scan<Op, T>(call)) return;
    }
    using Run = RunOf<Op, T>;
    constexpr int64_t kExchangeBytes = Parts<Run>::kBuffers * kThreads * sizeof(Run);
    static_assert(kExchangeBytes <= 16 << 10);
    const ScanTiling tiling = ScanTiling::within(call, shared_memory_limit() - kExchangeBytes);
    tiling.for_each_launch([&](const ScanTiles& tiles, const Stage& out, const Stage& self) {
      const int64_t strips = int64_t{tiles.strips.divisor} * tiles.planes.divisor;
      TiledScan<Run> arguments{tiles, out, self};
      c10::DataPtr scratch;
      if (tiling.carries()) {
        scratch = arguments.carries.allocate(strips * tiles.size.across, tiles.steps, tiles.parts);
      }
      const size_t shared_bytes = out.start + out.bytes + kExchangeBytes;
      auto* kernel =
          tiling.carries() ? scan_kernel<Op, T, true> : scan_kernel<Op, T, !kIsLarge<Run>>;
      launch(kernel, strips * tiles.steps, arguments, shared_bytes);
    });
  });
}

}  // namespace atenport::cuda
