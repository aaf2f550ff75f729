// renorm totals a group of slices and scales it while it is still in the cache. If there are few
// groups, each is totalled in pieces first. The cuts depend on the layout alone, and not on the
// number of threads, so neither do the results.
#include <algorithm>
#include <bit>

#include "common/cpu/pairs.h"
#include "common/cpu/widened.h"
#include "reduction.h"

namespace atenport::cpu {
namespace {

constexpr int64_t kGroupBytes = 64 << 10;
constexpr int64_t kTileBytes = 16 << 10, kStreamBytes = 4 << 10;
constexpr int64_t kEnoughTasks = 16;
constexpr int64_t kWidestGroup = 4096, kTransposedGroup = 128;

// Here the third operand is not an address but the number of the element's slice.
constexpr int kSlice = Renorm::kFactor;

template <class T, class Add>
double total_of(const T* data, int64_t count, const Norm<double>& norm, const Add& add) {
  constexpr int kLanes = 16;
  double total = 0;
  int64_t i = 0;
  if (count >= 2 * kLanes) {
    double lanes[kLanes] = {};
    for (; i + kLanes <= count; i += kLanes) {
      __builtin_prefetch(reinterpret_cast<const char*>(data + i) + kNear);
#pragma omp simd
      for (int j = 0; j < kLanes; ++j) lanes[j] = add(lanes[j], data[i + j]);
    }
    // In halves, since a short slice would spend most of its time on one lane after another.
#pragma GCC unroll 4
    for (int half = kLanes / 2; half > 0; half /= 2) {
#pragma omp simd
      for (int j = 0; j < half; ++j) lanes[j] = norm.merge(lanes[j], lanes[j + half]);
    }
    total = lanes[0];
  }
  for (; i < count; ++i) total = add(total, data[i]);
  return total;
}

template <class T>
void add_tile(const Tile& tile, const Norm<double>& norm, double* totals) {
  const Plane in = Widened<T>(tile).read(Renorm::kSelf), slice = tile.planes[kSlice];
  norm.with_adder([&](const auto& add) {
    for (int64_t row = 0; row < tile.rows; ++row) {
      const auto* data = Widened<T>::row(in, row);
      double* total = totals + slice.at(0, row).address;
      if (slice.col_stride == 0) {
        *total = norm.merge(*total, total_of(data, tile.cols, norm, add));
        continue;
      }
#pragma omp simd
      for (int64_t col = 0; col < tile.cols; ++col) total[col] = add(total[col], data[col]);
    }
  });
}

template <class Wide, class FactorAt>
void scale_row(Wide* to, const Wide* from, int64_t cols, bool past_cache,
               const FactorAt& factor_at) {
  constexpr int64_t kPerLine = kLine / sizeof(Wide);
  const auto scale = [&](Wide* products, int64_t first, int64_t count) {
#pragma omp simd
    for (int64_t j = 0; j < count; ++j) products[j] = from[first + j] * factor_at(first + j);
  };
  int64_t done = past_cache ? bytes_before_line(to, cols * sizeof(Wide)) / sizeof(Wide) : cols;
  scale(to, 0, done);
  for (; done + kPerLine <= cols; done += kPerLine) {
    __builtin_prefetch(reinterpret_cast<const char*>(from + done) + kNear);
    alignas(kLine) Wide line[kPerLine];
    scale(line, done, kPerLine);
    store_past_cache<kLine>(to + done, line);
  }
  scale(to + done, done, cols - done);
}

template <class T>
void scale_tile(const Tile& tile, const double* factors) {
  using Real = typename c10::scalar_value_type<typename Widened<T>::Wide>::type;
  const Widened<T> widened(tile);
  const Plane in = widened.read(Renorm::kSelf), slice = tile.planes[kSlice];
  widened.write(Renorm::kOut, [&](Plane out) {
    // Rows that are short and unaligned have too many partial lines.
    const int64_t row_bytes = tile.cols * out.col_stride;
    const bool suits =
        row_bytes >= kStreamBytes || (out.address | out.row_stride | row_bytes) % kLine == 0;
    const bool past_cache = tile.past_cache && suits && out.address % out.col_stride == 0 &&
                            out.address == tile.planes[Renorm::kOut].address;
    for (int64_t row = 0; row < tile.rows; ++row) {
      const auto* from = Widened<T>::row(in, row);
      auto* to = Widened<T>::row(out, row);
      const double* factor = factors + slice.at(0, row).address;
      if (slice.col_stride == 0) {
        scale_row(to, from, tile.cols, past_cache,
                  [held = Real(*factor)](int64_t) { return held; });
      } else {
        scale_row(to, from, tile.cols, past_cache, [=](int64_t col) { return Real(factor[col]); });
      }
    }
  });
}

// bfloat16 is read where it lies: widening it to a buffer would take as long as the work.
using Unwidened = Widened<c10::BFloat16, c10::BFloat16>;

// In floats, unless the squares come near the ends of their range.
double sum_of_squares(const c10::BFloat16* data, int64_t count) {
  Pairs::Floats sums[4] = {};
  int64_t i = 0;
  for (; i + 2 * Pairs::kSize <= count; i += 2 * Pairs::kSize) {
    __builtin_prefetch(reinterpret_cast<const char*>(data + i) + kNear);
    for (const int half : {0, 1}) {
      const auto [even, odd] = Pairs::load(data + i + half * Pairs::kSize);
      sums[2 * half] += even * even;
      sums[2 * half + 1] += odd * odd;
    }
  }
  const Pairs::Floats s = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  double total = ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
  if (!(total > 0x1p-80 && total < 0x1p120)) total = i = 0;
#pragma omp simd reduction(+ : total)
  for (int64_t rest = i; rest < count; ++rest) {
    const double value = std::bit_cast<float>(uint32_t{data[rest].x} << 16);
    total += value * value;
  }
  return total;
}

void add_bfloat16_tile(const Tile& tile, const Norm<double>& norm, double* totals) {
  const Plane slice = tile.planes[kSlice];
  if (norm.order != norm.kTwo || slice.col_stride != 0) {
    return add_tile<c10::BFloat16>(tile, norm, totals);
  }
  const Plane in = Unwidened(tile).read(Renorm::kSelf);
  for (int64_t row = 0; row < tile.rows; ++row) {
    totals[slice.at(0, row).address] += sum_of_squares(Unwidened::row(in, row), tile.cols);
  }
}

void scale_bfloat16_tile(const Tile& tile, const double* factors) {
  const Unwidened planes(tile);
  const Plane in = planes.read(Renorm::kSelf), slice = tile.planes[kSlice];
  const int64_t cols = tile.cols, grouped = cols / Pairs::kSize * Pairs::kSize;
  planes.write(Renorm::kOut, [&](Plane out) {
    const bool streams = tile.past_cache && out.address == tile.planes[Renorm::kOut].address;
    for (int64_t row = 0; row < tile.rows; ++row) {
      const c10::BFloat16* from = Unwidened::row(in, row);
      c10::BFloat16* to = Unwidened::row(out, row);
      const double* factor = factors + slice.at(0, row).address;
      const bool past_cache = streams && Pairs::fill_lines(to, cols);
      const auto scale = [&](const auto& factors_at) {
        for (int64_t col = 0; col < grouped; col += Pairs::kSize) {
          __builtin_prefetch(reinterpret_cast<const char*>(from + col) + kNear);
          const Pairs given = Pairs::load(from + col), by = factors_at(col);
          Pairs{given.even * by.even, given.odd * by.odd}.store(to + col, past_cache);
        }
      };
      if (slice.col_stride == 0) {
        const Pairs::Floats held = static_cast<float>(*factor) - Pairs::Floats{};
        scale([held](int64_t) { return Pairs{held, held}; });
      } else {
        scale([factor](int64_t col) { return Pairs::of(factor + col); });
      }
      for (int64_t col = grouped; col < cols; ++col) {
        to[col] = from[col] * static_cast<float>(factor[slice.col_stride ? col : 0]);
      }
    }
  });
}

// Tiles of the input that all add to the same totals, so one thread takes them in order.
void for_each_tile_in_turn(const Layout& layout, c10::function_ref<void(const Tile&)> work) {
  layout.split(kTileBytes / layout.item_size, 2, [&](const Layout& part) {
    const Dim cols = part.dims.empty() ? Dim{} : part.dims[0];
    const Dim rows = part.dims.size() < 2 ? Dim{} : part.dims[1];
    Tile tile{cols.size, rows.size, part.item_size};
    for (int k = 0; k < part.operands; ++k) {
      tile.planes[k] = {part.address[k], cols.stride[k], rows.stride[k]};
    }
    work(tile);
  });
}

// All but these two is the same for every dtype.
struct TileKernels {
  void (*add)(const Tile&, const Norm<double>&, double*);
  void (*scale)(const Tile&, const double*);
};

int64_t slices_per_group(const Renorm& call) {
  int closest_in = 0;  // In how many operands the slices lie closer than the elements of one.
  for (const int k : {Renorm::kOut, Renorm::kSelf}) {
    closest_in += std::all_of(call.within.dims.begin(), call.within.dims.end(), [&](auto& dim) {
      return dim.size == 1 || call.slices.stride[k] < dim.stride[k];
    });
  }
  // Each piece of a slice should adjoin enough of its neighbours' to make a stream.
  const int64_t step = std::max(call.slices.stride[Renorm::kSelf], call.within.item_size);
  const int64_t least = closest_in == 2   ? kWidestGroup
                        : closest_in == 1 ? kTransposedGroup
                                          : kStreamBytes / step;
  const int64_t cached = kGroupBytes / (call.within.numel() * call.within.item_size);
  return std::clamp<int64_t>(std::max(least, cached), 1, call.slices.size);
}

void renorm_group(const Renorm& group, const TileKernels& kernels, bool in_pieces,
                  bool past_cache) {
  const Norm<double> norm(group);
  const Layout layout = group.with_factors(0, 1);
  const int64_t count = group.slices.size;
  const int64_t numel = layout.numel();
  c10::SmallVector<Layout, 1> pieces;
  led_by_input(layout).split(in_pieces ? std::max(numel / kEnoughTasks, kGroupBytes) : numel,
                             SIZE_MAX, [&](const Layout& piece) { pieces.push_back(piece); });
  c10::SmallVector<double, 64> room(pieces.size() * count + kLine / sizeof(double), 0.0);
  // Stores that straddle cache lines are slow.
  double* totals = room.data() + bytes_before_line(room.data(), kLine) / sizeof(double);
  for_each_range(pieces.size(), numel / pieces.size(), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      for_each_tile_in_turn(pieces[i],
                            [&](const Tile& tile) { kernels.add(tile, norm, &totals[i * count]); });
    }
  });
  bool scales_any = false;
  for (int64_t slice = 0; slice < count; ++slice) {
    double total = totals[slice];
    for (size_t i = 1; i < pieces.size(); ++i) total = norm.merge(total, totals[i * count + slice]);
    totals[slice] = norm.factor(total);
    scales_any |= totals[slice] != 1;
  }
  if (group.in_place() && !scales_any) return;
  for_each_tile(layout, [&](Tile tile) {
    tile.past_cache = past_cache;
    kernels.scale(tile, totals);
    if (past_cache) finish_past_cache();
  });
}

void renorm(const Renorm& call) {
  const TileKernels kernels = ATENPORT_DISPATCH_FLOATS(call.dtype, "renorm", [] {
    if constexpr (std::is_same_v<scalar_t, c10::BFloat16>) {
      return TileKernels{add_bfloat16_tile, scale_bfloat16_tile};
    } else {
      return TileKernels{add_tile<scalar_t>, scale_tile<scalar_t>};
    }
  });
  const int64_t bytes = call.slices.size * call.within.numel() * call.within.item_size;
  const bool past_cache = !call.in_place() && outgrows_cache(bytes);
  const int64_t width = slices_per_group(call), numel = width * call.within.numel();
  const int64_t groups = (call.slices.size + width - 1) / width;
  const bool in_pieces = groups < kEnoughTasks && numel * call.within.item_size > 2 * kGroupBytes;
  auto run = [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * width; first < end * width; first += width) {
      Renorm group = call;
      group.slices.size = std::min(width, call.slices.size - first);
      for (int k = 0; k < 2; ++k) group.within.address[k] += first * call.slices.stride[k];
      renorm_group(group, kernels, in_pieces, past_cache);
    }
  };
  in_pieces ? run(0, groups) : for_each_range(groups, numel, run);
}

void trace(const Trace& call) {
  ATENPORT_DISPATCH_ALL(call.dtype, "trace", [&] {
    const auto* diagonal = static_cast<const scalar_t*>(call.first);
    TraceSum<scalar_t> sum{};
    for (int64_t i = 0; i < call.count; ++i) {
      sum += static_cast<TraceSum<scalar_t>>(diagonal[i * call.step]);
    }
    *static_cast<TraceResult<scalar_t>*>(call.out) = static_cast<TraceResult<scalar_t>>(sum);
  });
}

}  // namespace

ATENPORT_KERNEL(renorm_kernel, cpu, renorm);
ATENPORT_KERNEL(trace_kernel, cpu, trace);

}  // namespace atenport::cpu
