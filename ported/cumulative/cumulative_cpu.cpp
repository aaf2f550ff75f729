// A task takes a strip of neighbouring chains, and walks along them tile by tile with one carry for
// each. A tile's rows follow the output's memory: they are pieces of chains, or cut across them.
// A few long chains are cut into pieces instead. Those cuts depend on the shape alone, so results
// do not depend on how many threads there are.
#include <ATen/Parallel.h>

#include <atomic>
#include <memory>
#include <thread>

#include "bfloat16_cpu.h"
#include "common/cpu/widened.h"
#include "totals_cpu.h"

namespace atenport::cpu {
namespace {

constexpr int64_t kTileElements = 2048;  // With its carries and buffers, a tile stays in L1.
constexpr int64_t kWidestStrip = kTileElements;
constexpr int64_t kTransposedSide = 128;
constexpr int64_t kPieceTiles = 16;  // A piece is read twice, the second time from L2.
constexpr int64_t kPiece = kPieceTiles * kTileElements;
constexpr int64_t kEnoughChains = 8;

// How a call is cut up, whatever its dtype.
class Strips {
 public:
  explicit Strips(const Scan& call) : along_(call.along), outer_(call.chains) {
    const auto closer = call.closer_dim();
    across_ = outer_.dims[closer.value_or(0)];
    outer_.dims.erase(outer_.dims.begin() + closer.value_or(0));
    auto crosses = [&](int k) { return closer && across_.stride[k] < along_.stride[k]; };
    chains_are_columns = crosses(Scan::kOut);
    if (crosses(Scan::kOut) != crosses(Scan::kSelf) && along_.stride[Scan::kSelf] &&
        std::min(along_.size, across_.size) >= 16) {
      width_ = length_ = kTransposedSide;
    } else if (chains_are_columns) {
      const int64_t wanted = ceil_div(at::get_num_threads(), outer_.numel());
      const int64_t strips = std::max(wanted, ceil_div(across_.size, kWidestStrip));
      width_ = std::min(across_.size, ceil_div(across_.size, strips * kLine) * kLine);
      // Few rows at a time let the processor overlap the chains of a narrow tile.
      length_ = std::min<int64_t>(kTileElements / width_, 64);
    } else {
      length_ = std::min(along_.size, kTileElements);
      width_ = kTileElements / length_;
    }
    width_ = std::min(width_, across_.size);
    const int64_t chains = call.chains.numel();
    cuts_chains = !chains_are_columns && chains < kEnoughChains && along_.size >= 2 * kPiece;
    past_cache_ = outer_.address[Scan::kOut] != outer_.address[Scan::kSelf] &&
                  outgrows_cache(chains * along_.size * outer_.item_size);
  }

  // `work` gets room for a strip's carries, and their number if the tile starts it, or else 0.
  void for_each_tile(c10::function_ref<void(const Tile&, void*, int64_t)> work) const {
    const int64_t strips = ceil_div(across_.size, width_);
    for_each_range(strips * outer_.numel(), width_ * along_.size, [&](int64_t begin, int64_t end) {
      // Stores that straddle cache lines would take half of the time.
      alignas(kLine) std::byte carries[kWidestStrip * sizeof(c10::complex<double>)];
      for (int64_t task = begin; task < end; ++task) {
        const int64_t first = task % strips * width_;
        const int64_t width = std::min(width_, across_.size - first);
        const PerOperand origin = origin_of(task / strips);
        for (int64_t start = 0; start < along_.size; start += length_) {
          work(tile_at(origin, first, width, start), carries, start == 0 ? width : 0);
        }
      }
      finish_past_cache();
    });
  }

  // Threads take a chain's pieces in order. `work` gets a piece's number and its tiles.
  void for_each_piece(c10::function_ref<void(int64_t, c10::ArrayRef<Tile>)> work) const {
    const int64_t per_chain = pieces_per_chain(),
                  pieces = per_chain * across_.size * outer_.numel();
    std::atomic<int64_t> next = 0;
    at::parallel_for(0, std::min<int64_t>(pieces, at::get_num_threads()), 1, [&](int64_t, int64_t) {
      for (int64_t piece; (piece = next++) < pieces;) {
        const int64_t chain = piece / per_chain, first = piece % per_chain * kPiece;
        const PerOperand origin = origin_of(chain / across_.size);
        c10::SmallVector<Tile, kPieceTiles> tiles;
        for (int64_t start = first; start < std::min(first + kPiece, along_.size);
             start += length_) {
          tiles.push_back(tile_at(origin, chain % across_.size, 1, start));
        }
        work(piece, tiles);
      }
      finish_past_cache();
    });
  }

  int64_t pieces_per_chain() const { return ceil_div(along_.size, kPiece); }

  bool chains_are_columns, cuts_chains;

 private:
  PerOperand origin_of(int64_t index) const {
    PerOperand origin = outer_.address;
    for (const Dim& dim : outer_.dims) {
      for (int k = 0; k < 2; ++k) origin[k] += index % dim.size * dim.stride[k];
      index /= dim.size;
    }
    return origin;
  }

  Tile tile_at(const PerOperand& origin, int64_t first, int64_t width, int64_t start) const {
    Tile tile;
    tile.cols = std::min(length_, along_.size - start);
    tile.rows = width;
    tile.item_size = outer_.item_size;
    if (chains_are_columns) std::swap(tile.cols, tile.rows);
    const Dim& fastest = chains_are_columns ? across_ : along_;
    tile.past_cache = past_cache_ && fastest.stride[Scan::kOut] == tile.item_size;
    for (int k = 0; k < 2; ++k) {
      Plane& plane = tile.planes[k];
      plane = Plane{origin[k], along_.stride[k], across_.stride[k]}.at(start, first);
      if (chains_are_columns) std::swap(plane.col_stride, plane.row_stride);
    }
    return tile;
  }

  Dim along_, across_;
  Layout outer_;
  int64_t width_, length_;  // A tile's chains, and its elements of each.
  bool past_cache_;
};

template <class T>
using CarryOf = Carry<at::opmath_type<T>>;

template <class Op, class T>
void scan_tile(const Tile& tile, bool by_columns, CarryOf<T>* carries) {
  constexpr bool kIsBFloat16 = std::is_same_v<T, c10::BFloat16>;
  using Seen = std::conditional_t<kIsBFloat16, T, at::opmath_type<T>>;
  const Widened<T, Seen> widened(tile);
  const Plane in = widened.read(Scan::kSelf);
  widened.write(Scan::kOut, [&](Plane out) {
    if constexpr (kIsBFloat16) {
      (by_columns ? scan_bfloat16_columns<Op> : scan_bfloat16_rows<Op>)(tile, out, in, carries);
    } else {
      (by_columns ? scan_columns<Op, Seen> : scan_rows<Op, Seen>)(tile, out, in, carries);
    }
  });
}

// A thread totals its piece, waits for the carry, hands the next one on, and only then scans.
template <class Op, class T>
void scan_in_pieces(const Strips& strips) {
  using Wide = at::opmath_type<T>;
  std::atomic<int64_t> turn = 0;
  CarryOf<T> handed_on{};
  strips.for_each_piece([&](int64_t piece, c10::ArrayRef<Tile> tiles) {
    c10::SmallVector<Total<Op, Wide>, kPieceTiles> totals;
    for (const Tile& tile : tiles) {
      const Plane in = Widened<T>(tile).read(Scan::kSelf);
      totals.push_back(Total<Op, Wide>::of(Widened<T>::row(in, 0), tile.cols));
    }
    while (turn.load(std::memory_order_acquire) != piece) std::this_thread::yield();
    const auto hand_on = [&](CarryOf<T> carry) {
      handed_on = carry;
      turn.store(piece + 1, std::memory_order_release);
    };
    CarryOf<T> carry = piece % strips.pieces_per_chain() ? handed_on : CarryOf<T>(Op::kIdentity);
    std::optional<CarryOf<T>> next = carry;
    for (const auto& total : totals) next = next ? total.after(*next) : next;
    if (next) hand_on(*next);
    for (const Tile& tile : tiles) scan_tile<Op, T>(tile, false, &carry);
    if (!next) hand_on(carry);
  });
}

template <class Op>
void scan(const Scan& call) {
  const Strips strips(call);
  dispatch_scan(call.dtype, [&]<class T>(T) {
    if (strips.cuts_chains) return scan_in_pieces<Op, T>(strips);
    strips.for_each_tile([&](const Tile& tile, void* room, int64_t new_chains) {
      auto* carries = static_cast<CarryOf<T>*>(room);
      std::uninitialized_fill_n(carries, new_chains, CarryOf<T>(Op::kIdentity));
      scan_tile<Op, T>(tile, strips.chains_are_columns, carries);
    });
  });
}

}  // namespace

ATENPORT_KERNEL(cumsum_kernel, cpu, scan<Sum>);
ATENPORT_KERNEL(cumprod_kernel, cpu, scan<Product>);

}  // namespace atenport::cpu
