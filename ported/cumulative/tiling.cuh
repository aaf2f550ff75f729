// The host's plan for a scan: how chains are cut into tiles, and tiles among a block's threads.
//
// A tile holds `size.along` elements of `size.across` neighbouring chains. Short chains that follow
// each other in memory are taken as one, which starts afresh after every `period` elements.
#pragma once

#include "cumulative.h"
#include "staging.cuh"

namespace atenport::cuda {

struct ScanTiles {
  Extent<int64_t> total;  // Of one plane.
  Extent<int> size;
  int chunk;  // The elements that one thread scans in turn.
  int parts;  // The threads that share a chain.
  Divider period;
  // Blocks count the strips of a plane fastest, then the planes, and last the steps along chains.
  // So a block's predecessors have started long before it, unless there are few strips.
  Divider strips, planes;
  Divider width;  // Threads count the chains of a tile fastest, and then the parts.
  uint32_t steps;
};

class ScanTiling {
 public:
  // With the largest tiles whose operands fit in `shared_bytes`. Short lines with gaps between them
  // take up to twice their own size there.
  static ScanTiling within(const Scan& call, int64_t shared_bytes) {
    for (int chunk_bytes = has_one_alignment(call) ? 128 : 64;; chunk_bytes /= 2) {
      const ScanTiling tiling(call, chunk_bytes);
      if (chunk_bytes <= call.chains.item_size || tiling.fits(shared_bytes)) return tiling;
    }
  }

  // A thread scans about `chunk_bytes`. At the largest, a tile takes about 33 KiB of shared memory,
  // so that six blocks fit in a multiprocessor.
  ScanTiling(const Scan& call, int chunk_bytes)
      : item_size_(call.chains.item_size),
        along_(call.along),
        planes_(call.chains),
        shares_buffer_(has_one_alignment(call)) {
    const int64_t chain = along_.size;
    const std::optional<size_t> repeats = choose_across(call.closer_dim());
    const int64_t longest_chunk = chunk_of(chunk_bytes / item_size_);
    const int64_t width = width_for(longest_chunk);
    const int64_t parts = std::max<int64_t>(kThreads / width, 1);
    const int64_t room = parts * longest_chunk / ceil_div(width, kThreads);

    int64_t length = chain;
    if (chain > room) {
      length = balanced(chain, room > 64 && !lines_cross(Scan::kOut) ? room / 32 * 32 : room);
    } else if (repeats) {
      along_.size *= take(*repeats).size;
      length = std::min(along_.size, room / chain * chain);
    }
    tiles_.total = {along_.size, across_.size};
    tiles_.size = {static_cast<int>(length), static_cast<int>(width)};
    tiles_.chunk = chunk_of(ceil_div(length, parts));
    tiles_.parts = ceil_div(length, tiles_.chunk);
    tiles_.period = Divider(length > chain ? chain : kNever);
    tiles_.strips = Divider(ceil_div(across_.size, width));
    tiles_.width = Divider(std::min<int64_t>(width, kThreads));
    tiles_.steps = ceil_div(along_.size, length);
    carries_ = chain > length;
  }

  // Whether chains are longer than a tile.
  bool carries() const { return carries_; }

  // Calls `launch(tiles, out, self)` for each set of planes that fits in a grid.
  template <class Launch>
  void for_each_launch(const Launch& launch) const {
    const int64_t per_plane = int64_t{tiles_.steps} * tiles_.strips.divisor;
    planes_.split(std::max<int64_t>(kMaxNumel / per_plane, 1), kMaxDims, [&](Layout layout) {
      ScanTiles tiles = tiles_;
      tiles.planes = Divider(layout.numel());
      layout.dims.insert(layout.dims.begin(), {along_, across_});
      Stage out(layout, Scan::kOut, tiles.size), self(layout, Scan::kSelf, tiles.size);
      const bool alike =
          out.pitch.along == self.pitch.along && out.pitch.across == self.pitch.across;
      if (!shares_buffer_ || !alike) out.start = self.bytes;
      launch(tiles, out, self);
    });
  }

 private:
  static constexpr int kNever = 1 << 30;

  bool fits(int64_t shared_bytes) const {
    bool all = true;
    for_each_launch([&](const ScanTiles&, const Stage& out, const Stage&) {
      all &= out.start + out.bytes <= shared_bytes;
    });
    return all;
  }

  static bool follows(const Dim& outer, const Dim& inner) {
    return outer.size > 1 && outer.stride[0] == inner.size * inner.stride[0] &&
           outer.stride[1] == inner.size * inner.stride[1];
  }

  // If both operands are laid out alike, a tile is scanned in place in shared memory.
  static bool has_one_alignment(const Scan& call) {
    auto same = [](const Dim& dim) { return dim.stride[0] == dim.stride[1]; };
    return (call.chains.address[0] - call.chains.address[1]) % 16 == 0 && same(call.along) &&
           std::all_of(call.chains.dims.begin(), call.chains.dims.end(), same);
  }

  Dim take(size_t d) {
    const Dim dim = planes_.dims[d];
    planes_.dims.erase(planes_.dims.begin() + d);
    return dim;
  }

  // Takes the tiles' second dim from the planes. Returns the one of those left, if any, along which
  // chains follow each other in memory.
  std::optional<size_t> choose_across(std::optional<size_t> closer) {
    if (closer) across_ = take(*closer);
    auto& dims = planes_.dims;
    const auto repeats = std::find_if(dims.begin(), dims.end(),
                                      [&](const Dim& dim) { return follows(dim, along_); });
    const auto longest = std::max_element(dims.begin(), dims.end(),
                                          [](auto& a, auto& b) { return a.size < b.size; });
    const int64_t chains = across_.size * (repeats == dims.end() ? 1 : repeats->size);
    if (!dims.empty() && chains * along_.size < 2 * kThreads && longest->size > chains) {
      std::swap(across_, *longest);  // Scattered elements beat a tile that is all but empty.
    } else if (repeats != dims.end()) {
      return repeats - dims.begin();
    } else if (!closer) {
      across_ = take(0);
    }
    return std::nullopt;
  }

  // Whether an operand's chains lie side by side.
  bool lines_cross(int operand) const {
    const int64_t stride = across_.stride[operand];
    return across_.size > 1 && stride > 0 && stride < along_.stride[operand];
  }

  // How wide a tile of such chains should be. Unaligned lines have a partial sector at each end.
  int64_t line_bytes() const {
    const int crossing = lines_cross(Scan::kOut) + lines_cross(Scan::kSelf);
    const bool aligned = (planes_.address[Scan::kOut] | along_.stride[Scan::kOut]) % 32 == 0;
    return crossing == 2 && !aligned ? 512 : 128 * crossing;
  }

  // At least `elements`. An odd number of banks for each thread keeps a warp from conflicts.
  int64_t chunk_of(int64_t elements) const {
    const int64_t per_bank = std::max<int64_t>(4 / item_size_, 1);
    return (ceil_div(elements, per_bank) | 1) * per_bank;
  }

  // The size of equal pieces of `total`, in whole sectors where `most` allows.
  int64_t balanced(int64_t total, int64_t most) const {
    if (total <= most) return total;
    const int64_t unit = 32 / item_size_;
    return std::min(most, ceil_div(ceil_div(total, ceil_div(total, most)), unit) * unit);
  }

  // As many whole chains as fit, unless that leaves lines under a quarter of the best length.
  int64_t width_for(int64_t longest_chunk) const {
    const int64_t parts = ceil_div(along_.size, longest_chunk), best = line_bytes() / item_size_;
    int64_t width = parts > 1 ? kThreads / parts : longest_chunk / along_.size * kThreads;
    if (best > 0 && width < across_.size) width -= width % (best / 4);
    if (width == 0) width = std::clamp<int64_t>(best, 1, kThreads / 2);
    return balanced(across_.size, width);
  }

  int64_t item_size_;
  Dim along_, across_;
  Layout planes_;
  bool shares_buffer_, carries_;
  ScanTiles tiles_;
};

}  // namespace atenport::cuda
