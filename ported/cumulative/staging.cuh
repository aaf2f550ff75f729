// Moves one operand's part of a tile between global and shared memory, in aligned 16-byte words.
//
// A line is a contiguous stretch of the tile. As in common/cuda/patches.cuh, lines keep their
// alignment in shared memory, so an element's place there is linear in its two indices.
#pragma once

#include "common/cuda/packs.cuh"

namespace atenport::cuda {

// A count or a stride for each dim of a tile.
template <class T>
struct Extent {
  T along, across;
};

struct Stage {
  Walk planes;             // Where each plane of tiles starts.
  Extent<int64_t> stride;  // In bytes of global memory.
  Extent<int> pitch;       // In bytes of shared memory.
  int start = 0, bytes;    // Its part of shared memory.
  bool lines_run_along;
  bool joined;     // Lines follow each other with no gap, and move as one.
  bool scattered;  // There are no lines worth the name, and elements move singly.
  Divider pieces_per_line;

  // The layout's dims are along, across and then the planes. `tile` is a full tile's size.
  Stage(const Layout& layout, int operand, Extent<int> tile)
      : planes(layout, operand, 2),
        stride{layout.dims[0].stride[operand], layout.dims[1].stride[operand]} {
    const int size = layout.item_size;
    const bool closer_across = stride.across > 0 && stride.across < stride.along;
    lines_run_along = tile.across == 1 || (tile.along > 1 && stride.along > 0 && !closer_across);
    const int length = fast(tile), lines = slow(tile);
    const bool contiguous = fast(stride) == size;
    const bool whole = length == layout.dims[!lines_run_along].size;
    joined = contiguous && (lines == 1 || (whole && slow(stride) == length * size));
    scattered = !joined && (!contiguous || length * size < 32);

    int line_pitch = length * size;
    if (joined) {
      pieces_per_line = Divider(ceil_div(lines * line_pitch - size, 16) + 1);
    } else if (scattered) {
      pieces_per_line = Divider(length);
    } else {
      int64_t offsets = layout.address[operand] | line_pitch;
      for (size_t d = 0; d < layout.dims.size(); ++d) {
        if (d != !lines_run_along) offsets |= layout.dims[d].stride[operand];
      }
      const int words = offsets % 16 ? ceil_div(line_pitch - size, 16) + 1 : line_pitch / 16;
      pieces_per_line = Divider(words);
      // Threads then work on neighbouring lines, which an odd pitch spreads over the banks.
      line_pitch = 16 * (words | lines_run_along) + slow(stride) % 16;
    }
    pitch = lines_run_along ? Extent<int>{size, line_pitch} : Extent<int>{line_pitch, size};
    bytes = (ceil_div(lines * line_pitch, 16) + 1) * 16;
  }

  template <class T>
  C10_HOST_DEVICE T fast(const Extent<T>& extent) const {
    return lines_run_along ? extent.along : extent.across;
  }

  template <class T>
  C10_HOST_DEVICE T slow(const Extent<T>& extent) const {
    return lines_run_along ? extent.across : extent.along;
  }

  __device__ __forceinline__ int64_t address_of(uint32_t plane, Extent<int64_t> first) const {
    return planes.at(plane).address + first.along * stride.along + first.across * stride.across;
  }

  // Where in shared memory the tile at `address` has its first element.
  __device__ __forceinline__ char* place_of(uint4* shared, int64_t address) const {
    return reinterpret_cast<char*>(shared) + start + (address & 15);
  }

  // Calls `element(address, place)` for each element if scattered. Otherwise calls
  // `word(slot, place)` for each aligned word that holds any.
  template <class T, class Element, class Word>
  __device__ __forceinline__ void for_each_piece(uint4* shared, int64_t address, Extent<int> tile,
                                                 const Element& element, const Word& word) const {
    char* origin = place_of(shared, address);
    const int lines = joined ? 1 : slow(tile), length = fast(tile) * (joined ? slow(tile) : 1);
    const uint32_t pieces = lines * pieces_per_line.divisor;
    const int64_t line_stride = slow(stride);
    const int line_pitch = slow(pitch);
    if (scattered) {
#pragma unroll 2
      for (uint32_t n = threadIdx.x; n < pieces; n += kThreads) {
        const auto [line, index] = pieces_per_line.divmod(n);
        if (index >= length) continue;
        element(address + line * line_stride + index * fast(stride),
                reinterpret_cast<T*>(origin + line * line_pitch) + index);
      }
      return;
    }
#pragma unroll 2
    for (uint32_t n = threadIdx.x; n < pieces; n += kThreads) {
      const auto [line, number] = pieces_per_line.divmod(n);
      const Slot slot = slot_of_run<T>(address + line * line_stride, length, number);
      T* place = reinterpret_cast<T*>(origin + line * line_pitch) + slot.col;
      if (slot.count > 0) word(slot, reinterpret_cast<uint4*>(place));
    }
  }

  template <class T>
  __device__ __forceinline__ void fetch(uint4* shared, int64_t address, Extent<int> tile) const {
    auto element = [](int64_t from, T* place) {
      if constexpr (sizeof(T) >= 4) {
        __pipeline_memcpy_async(place, &element_at<T>(from), sizeof(T));
      } else {
        *place = element_at<T>(from);
      }
    };
    for_each_piece<T>(shared, address, tile, element, [&](const Slot& slot, uint4* place) {
      if (slot.count == kWide<T> || planes.holds(slot.address, 16)) {
        __pipeline_memcpy_async(place, &element_at<uint4>(slot.address), 16);
      } else {
        *place = load_clipped<T>(planes, slot.address);
      }
    });
    await_copies();
  }

  template <class T>
  __device__ __forceinline__ void flush(uint4* shared, int64_t address, Extent<int> tile) const {
    __syncthreads();
    for_each_piece<T>(
        shared, address, tile, [](int64_t to, const T* place) { element_at<T>(to) = *place; },
        [](const Slot& slot, const uint4* place) { store(slot, bits_as<Pack<T>>(*place)); });
  }
};

}  // namespace atenport::cuda
