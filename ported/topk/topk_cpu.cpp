// Slices that are not contiguous are taken in bundles of neighbours, and transposed tile by tile.
// Threads share out the bundles, or else the parts of a few long ones.
#include "common/bits.h"
#include "common/cpu/tiles.h"
#include "topk/selector.h"
#include "topk/topk.h"

namespace atenport::cpu {
namespace {

constexpr int64_t kWidestBundle = 64, kTileBytes = 128 << 10;
constexpr int64_t kFewBundles = 16, kShortestPart = 1 << 16, kMostParts = 16;

template <class T>
using Selectors = std::vector<Selector<T>>;

// Up to `width` slices that follow each other in the fastest of the other dims.
template <class T>
class Bundle {
 public:
  Bundle(const Selection& call, int64_t width, int64_t number)
      : call_(call), across_(call.slices.dims[0]) {
    const int64_t per_row = ceil_div(across_.size, width), first = number % per_row * width;
    address_ = call.slices.address_of(number / per_row * across_.size + first);
    width_ = std::min(width, across_.size - first);
  }

  void feed(Selectors<T>& selectors, int64_t begin, int64_t end) const {
    const Order<T> order = Order<T>::of(call_.dtype, call_.largest);
    const Plane input{address_[kInput], call_.along.stride[kInput], across_.stride[kInput]};
    const bool is_direct = input.col_stride == sizeof(T);
    const int64_t piece = std::min<int64_t>(kLongestPiece, kTileBytes / (width_ * sizeof(T)));
    selectors.resize(std::max<size_t>(selectors.size(), width_));
    for (int64_t slice = 0; slice < width_; ++slice) selectors[slice].start(call_.k);
    for (int64_t first = begin; first < end; first += piece) {
      const Tile tile{std::min(piece, end - first), width_, sizeof(T)};
      const Plane rows = is_direct ? input.at(first, 0) : tile.buffer(kInput, /*packed=*/false);
      if (!is_direct) tile.copy(rows, input.at(first, 0));
      for (int64_t slice = 0; slice < width_; ++slice) {
        selectors[slice].feed(order, reinterpret_cast<T*>(rows.row(slice)), tile.cols, first);
      }
    }
  }

  void feed_in_parts(Selectors<T>& selectors, int64_t parts) const {
    const int64_t length = call_.along.size, step = ceil_div(length, parts);
    std::vector<Selectors<T>> later(parts);
    for_each_range(parts, step * width_, [&](int64_t begin, int64_t end) {
      feed(begin ? later[begin] : selectors, begin * step, std::min(end * step, length));
    });
    for (const Selectors<T>& part : later) {
      for (size_t slice = 0; slice < part.size(); ++slice) selectors[slice].absorb(part[slice]);
    }
  }

  void write(Selectors<T>& selectors) const {
    const PerOperand step = call_.along.stride;
    for (int64_t slice = 0; slice < width_; ++slice) {
      const auto start = [&](int k) { return address_[k] + slice * across_.stride[k]; };
      const int64_t input = start(kInput), values = start(kValues), indices = start(kIndices);
      const int64_t* positions = selectors[slice].finish();
      for (int64_t rank = 0, k = call_.k; rank < k; ++rank) {
        const int64_t position = positions[rank];
        element<T>(values + rank * step[kValues]) = element<T>(input + position * step[kInput]);
        element<int64_t>(indices + rank * step[kIndices]) = position;
      }
    }
  }

 private:
  const Selection& call_;
  const Dim& across_;
  PerOperand address_;
  int64_t width_;
};

template <class T>
void select_with(const Selection& call) {
  const Dim& across = call.slices.dims[0];
  const int64_t length = call.along.size;
  // Contiguous slices are bundled only to share the cost of finding them.
  const bool are_columns = across.stride[kInput] < call.along.stride[kInput];
  const int64_t wanted = are_columns ? kShortestPart / call.k : kLongestPiece / length;
  const int64_t width = std::clamp<int64_t>(wanted, 1, std::min(kWidestBundle, across.size));
  const int64_t bundles = call.slices.numel() / across.size * ceil_div(across.size, width);
  const int64_t most_parts = std::min(length * width / kShortestPart, length / (8 * call.k));
  const int64_t parts = bundles < kFewBundles ? std::min(most_parts, kMostParts) : 1;

  const auto run = [&](int64_t begin, int64_t end) {
    Selectors<T> selectors;
    for (int64_t number = begin; number < end; ++number) {
      const Bundle<T> bundle(call, width, number);
      parts > bundles ? bundle.feed_in_parts(selectors, parts) : bundle.feed(selectors, 0, length);
      bundle.write(selectors);
    }
  };
  parts > bundles ? run(0, bundles) : for_each_range(bundles, width * (length + 16 * call.k), run);
}

void select_best(const Selection& call) {
  dispatch_by_size(call.slices.item_size, [&]<class T>(T) {
    if constexpr (sizeof(T) <= 8) select_with<T>(call);
  });
}

}  // namespace

ATENPORT_KERNEL(selection_kernel, cpu, select_best);

}  // namespace atenport::cpu
