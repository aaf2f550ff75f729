// What the selection kernels read and write.
//
// An entry has an element's key in its top half, and in the other its distance from the end of the
// slice. So no two are equal, a larger one is better, and 0 can stand for none.
#pragma once

#include "common/bits.h"
#include "common/cuda/walk.cuh"
#include "topk/order.h"

namespace atenport::cuda {

using Entry128 = unsigned __int128;
constexpr uint32_t kWholeWarp = 0xffffffff;
constexpr int kLoads = 8;  // A thread has this many elements in flight.

// The type of keys and of positions.
template <class Entry>
using Word = std::conditional_t<sizeof(Entry) == 16, uint64_t, uint32_t>;

template <class Entry>
constexpr Entry kDistanceMask = Entry(~Entry{0}) >> 4 * sizeof(Entry);

template <class Entry>
__device__ __forceinline__ Word<Entry> position_of(Entry entry, Word<Entry> length) {
  return length - Word<Entry>(entry & kDistanceMask<Entry>);
}

template <class Wide, class Narrow>
__device__ __forceinline__ Wide at_top(Narrow bits) {
  return Wide{bits} << 8 * (sizeof(Wide) - sizeof(Narrow));
}

// Calls `function` with a zero of the element's size, which is at most half of an entry's.
template <class Entry, class Function>
__device__ __forceinline__ void with_element(int size, const Function& function) {
  if (sizeof(Entry) == 16 && size == 8) return function(Word<Entry>{});
  if (sizeof(Entry) >= 8 && size == 4) return function(uint32_t{});
  if (size == 2) return function(uint16_t{});
  function(uint8_t{});
}

// Slices in memory.
template <class Key>
struct Elements {
  Walk starts;
  int64_t stride;
  Key length;
  int size;
  Order<Key> order;

  // Groups of a contiguous slice start on 16-byte words, so the first may lack this many elements.
  __device__ __forceinline__ int skew(int64_t start) const {
    return stride == size ? int(start & 15) >> (__ffs(size) - 1) : 0;
  }
};

// The `count` candidates of each slice: all its elements, those of some groups, or listed entries.
template <class Entry>
struct Source {
  using Position = Word<Entry>;

  Elements<Position> elements;
  Position count;
  const Entry* listed = nullptr;
  const Entry* groups = nullptr;  // The best groups of each slice, sorted.
  Position groups_in_slice = 0;
  int group_bits = 0;

  // Candidates `first`, `first + step` and so on. Those from `end` on are none.
  __device__ __forceinline__ void load(Entry* entries, uint32_t slice, Position first,
                                       uint32_t step, Position end) const {
    const Position length = elements.length;
    if (listed) {
#pragma unroll
      for (int j = 0; j < kLoads; ++j) {
        const Position number = first + j * step;
        entries[j] = number < end ? listed[int64_t{slice} * count + number] : 0;
      }
      return;
    }
    const int64_t start = elements.starts.at(slice).address;
    const bool is_contiguous = !groups && elements.stride == elements.size;
    if (is_contiguous && first + (kLoads - 1) * step < end) {  // Then no load needs a check.
      with_element<Entry>(elements.size, [&]<class T>(T) {
        const T* const own = &element_at<T>(start) + first;
#pragma unroll
        for (int j = 0; j < kLoads; ++j) {
          entries[j] = entry_of(at_top<Position>(__ldg(own + j * step)), first + j * step);
        }
      });
      return;
    }
    Position positions[kLoads], bits[kLoads];
#pragma unroll
    for (int j = 0; j < kLoads; ++j) {
      positions[j] = first + j * step < end ? first + j * step : length;
    }
    const Entry floor = groups ? find_in_groups(positions, slice, elements.skew(start)) : 0;
    with_element<Entry>(elements.size, [&]<class T>(T) {
#pragma unroll
      for (int j = 0; j < kLoads; ++j) {
        const Position inside = min(positions[j], length - 1);
        bits[j] = at_top<Position>(element_at<T>(start + inside * elements.stride));
      }
    });
#pragma unroll
    for (int j = 0; j < kLoads; ++j) {
      entries[j] = positions[j] < length ? entry_of(bits[j], positions[j]) : 0;
    }
    if (!groups) return;
#pragma unroll
    for (int j = 0; j < kLoads; ++j) entries[j] = entries[j] < floor ? 0 : entries[j];
  }

  __device__ __forceinline__ Entry entry_of(Position bits, Position position) const {
    return at_top<Entry>(elements.order(bits)) | (elements.length - position);
  }

  // Turns candidates' numbers into positions. Returns an entry that each group's best one reaches.
  __device__ __forceinline__ Entry find_in_groups(Position* numbers, uint32_t slice,
                                                  int skew) const {
    const Position chosen = count >> group_bits, length = elements.length;
    const Entry* own = groups + int64_t{slice} * chosen;
#pragma unroll
    for (int j = 0; j < kLoads; ++j) {
      if (numbers[j] == length) continue;
      const Position group = position_of(own[numbers[j] >> group_bits], groups_in_slice);
      numbers[j] = (group << group_bits) + (numbers[j] & ((1 << group_bits) - 1)) - skew;
    }
    const Entry last = own[chosen - 1];
    const Position its_end = (position_of(last, groups_in_slice) + 1) << group_bits;
    return (last & ~kDistanceMask<Entry>) | (length - min(its_end, length));
  }
};

// Where the best entries go: to lists of k entries, or else to the op's results.
template <class Entry>
struct Sink {
  Entry* lists = nullptr;
  Elements<Word<Entry>> input;
  Walk values, indices;
  int64_t values_stride, indices_stride;

  __device__ __forceinline__ void write(uint32_t list, int64_t k, int64_t rank, Entry entry) const {
    if (lists) {
      lists[list * k + rank] = entry;
      return;
    }
    // The element is read again, since a key has lost a zero's sign and a NaN's bits.
    const Word<Entry> position = position_of(entry, input.length);
    const int64_t from = input.starts.at(list).address + position * input.stride;
    const int64_t to = values.at(list).address + rank * values_stride;
    with_element<Entry>(input.size, [&]<class T>(T) { element_at<T>(to) = element_at<T>(from); });
    element_at<int64_t>(indices.at(list).address + rank * indices_stride) = position;
  }
};

}  // namespace atenport::cuda
