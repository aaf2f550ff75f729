// Neighbouring slices are totalled together, in doubles, and in one pass over memory. If there are
// few such groups, each is cut into pieces. The cuts depend on the layout alone, and not on the
// number of threads, so neither do the results.
#include <algorithm>
#include <vector>

#include "common/cpu/widened.h"
#include "moments.h"
#include "variance.h"

namespace atenport::cpu {
namespace {

constexpr int64_t kTile = 2048, kWidest = 1024;  // In elements.
constexpr int64_t kEnoughTasks = 16, kLeastPiece = 1 << 15;

// The moments of each slice of a group, field by field, so that columns vectorise.
struct Group {
  int64_t count;
  alignas(kLine) double shift[kWidest], sum[kWidest], squares[kWidest];

  Moments<double> of(int64_t slice) const {
    return {double(count), shift[slice], sum[slice], squares[slice]};
  }

  void centre(int64_t width) {
    for (int64_t slice = 0; slice < width; ++slice) {
      Moments<double> moments = of(slice);
      moments.centre();
      shift[slice] = moments.shift, sum[slice] = moments.sum, squares[slice] = moments.squares;
    }
  }
};

template <class Wide>
void add_rows(Group& group, const Plane& plane, int64_t slices, int64_t length) {
  constexpr int kLanes = 16;
  for (int64_t slice = 0; slice < slices; ++slice) {
    const auto* values = reinterpret_cast<const Wide*>(plane.row(slice));
    const double shift = group.count ? group.shift[slice] : group.shift[slice] = values[0];
    double sum = 0, squares = 0;
    int64_t i = 0;
    if (length >= kLanes) {
      double sums[kLanes] = {}, lane_squares[kLanes] = {};
      for (; i + kLanes <= length; i += kLanes) {
        __builtin_prefetch(reinterpret_cast<const char*>(values + i) + kNear);
#pragma omp simd
        for (int j = 0; j < kLanes; ++j) {
          const double difference = values[i + j] - shift;
          sums[j] += difference, lane_squares[j] += difference * difference;
        }
      }
#pragma omp simd reduction(+ : sum, squares)
      for (int j = 0; j < kLanes; ++j) sum += sums[j], squares += lane_squares[j];
    }
    for (; i < length; ++i) {
      const double difference = values[i] - shift;
      sum += difference, squares += difference * difference;
    }
    group.sum[slice] += sum, group.squares[slice] += squares;
  }
}

template <class Wide>
void add_columns(Group& group, const Plane& plane, int64_t slices, int64_t length) {
  if (!group.count) std::copy_n(reinterpret_cast<const Wide*>(plane.row(0)), slices, group.shift);
  for (int64_t row = 0; row < length; ++row) {
    const auto* values = reinterpret_cast<const Wide*>(plane.row(row));
    for (int64_t byte = 0; byte < slices * int64_t{sizeof(Wide)}; byte += kLine) {
      __builtin_prefetch(plane.row(row + 2) + byte);
    }
#pragma omp simd
    for (int64_t slice = 0; slice < slices; ++slice) {
      const double difference = values[slice] - group.shift[slice];
      group.sum[slice] += difference, group.squares[slice] += difference * difference;
    }
  }
}

// Totals the values from `begin` to `end` of `width` slices, the first of which is at `first`.
template <class T>
void total(Group& group, const Variance& call, const T* first, int64_t width, int64_t begin,
           int64_t end) {
  using Wide = at::opmath_type<T>;
  // Until there is a mean to follow, the first value is the shift. If that lies far out, digits
  // cancel, and only a narrower input has them to spare.
  constexpr int64_t kSize = sizeof(T), kFirstBatch = kSize == sizeof(double) ? 8 : kTile;
  const auto& [inner, outer] = call.reduced;
  const bool has_rows = call.has_rows();
  group.count = 0;
  std::fill_n(group.sum, width, 0), std::fill_n(group.squares, width, 0);
  for (int64_t next = begin, centred_at = 0; next < end; next = begin + group.count) {
    const int64_t run = next / inner.size, place = next % inner.size;
    const int64_t length = std::min(
        {end - next, inner.size - place, kTile / width, std::max(kFirstBatch, 3 * group.count)});
    const auto address =
        reinterpret_cast<int64_t>(first + run * outer.stride + place * inner.stride);
    const int64_t along = inner.stride * kSize, across = call.kept[0].stride * kSize;
    Tile tile{has_rows ? length : width, has_rows ? width : length, kSize};
    tile.planes[0] = has_rows ? Plane{address, along, across} : Plane{address, across, along};
    (has_rows ? add_rows<Wide> : add_columns<Wide>)(group, Widened<T>(tile).read(0), width, length);
    group.count += length;
    if (group.count >= 2 * centred_at && next + length < end) {
      group.centre(width);
      centred_at = group.count;
    }
  }
}

template <class T>
void variance_of(const Variance& call) {
  const auto& [near, far] = call.kept;
  const int64_t most = call.has_rows() ? kTile / call.reduced[0].size : kWidest;
  const int64_t width = std::clamp<int64_t>(most, 1, std::min(near.size, kWidest));
  const int64_t per_line = ceil_div(near.size, width), groups = per_line * far.size;
  const int64_t useful = std::min(call.length() * width / kLeastPiece, call.length());
  const int64_t pieces = std::max<int64_t>(std::min(ceil_div(kEnoughTasks, groups), useful), 1);
  std::vector<Moments<double>> parts(pieces > 1 ? pieces * call.slices() : 0);

  const auto write = [&](int64_t line, int64_t place, const Moments<double>& moments) {
    static_cast<T*>(call.out)[line * far.out_stride + place * near.out_stride] =
        static_cast<at::opmath_type<T>>(moments.variance(call.divisor));
  };
  for_each_range(groups * pieces, call.length() * width / pieces, [&](int64_t begin, int64_t end) {
    Group group;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t piece = task / groups, line = task % groups / per_line;
      const int64_t first = task % per_line * width, count = std::min(width, near.size - first);
      total(group, call, static_cast<const T*>(call.in) + line * far.stride + first * near.stride,
            count, call.length() * piece / pieces, call.length() * (piece + 1) / pieces);
      for (int64_t i = 0; i < count; ++i) {
        if (pieces == 1) write(line, first + i, group.of(i));
        if (pieces > 1) parts[(line * near.size + first + i) * pieces + piece] = group.of(i);
      }
    }
  });
  for (int64_t slice = 0; pieces > 1 && slice < call.slices(); ++slice) {
    const Moments<double>* own = &parts[slice * pieces];
    write(slice / near.size, slice % near.size,
          std::accumulate(own + 1, own + pieces, *own, Moments<double>::merged));
  }
}

void variance(const Variance& call) {
  AT_DISPATCH_FLOATING_TYPES_AND2(c10::kHalf, c10::kBFloat16, call.dtype, "var",
                                  [&] { variance_of<scalar_t>(call); });
}

}  // namespace

ATENPORT_KERNEL(variance_kernel, cpu, variance);

}  // namespace atenport::cpu
