// 16-byte loads and stores for operands of any alignment and strides.
//
// Each thread owns a slot: one aligned 16-byte word of the output. Only the slots at the two ends
// of a contiguous run are partial. An input that is contiguous there but aligned differently is
// read as two aligned words and shifted; a broadcast one is read once; any other is gathered.
// An output with no contiguous runs uses the same code with one lane.
#pragma once

#include <cstring>

#include "common/cuda/walk.cuh"

namespace atenport::cuda {

template <class T>
constexpr int kWide = 16 / sizeof(T);

template <class T, int Lanes = kWide<T>>
struct alignas(Lanes * sizeof(T)) Pack {
  T lane[Lanes];
};

template <class To, class From>
__device__ __forceinline__ To bits_as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

struct Slot {
  int64_t address;  // Of lane 0 in the output.
  uint32_t index;   // Of the element in lane `first`.
  int first, count;
};

// The output, as runs of contiguous elements that are each cut into slots.
template <class T, int Lanes>
struct Slots {
  Walk output;
  uint32_t run, total;
  Divider per_run;
  bool aligned;

  Slots() = default;

  // `run_length` must divide the output's longest contiguous run, which is the default.
  explicit Slots(const Layout& layout, uint32_t run_length = 0) : output(layout, 0) {
    run = Lanes == 1 ? 1 : run_length ? run_length : output.size[0].divisor;
    aligned = output.begin % 16 == 0 && (run == output.size[0].divisor || run % Lanes == 0);
    for (int d = 1; d < output.dims; ++d) aligned &= output.stride[d] % 16 == 0;
    per_run = Divider(ceil_div(run + (aligned ? 0 : Lanes - 1), Lanes));
    total = layout.numel() / run * per_run.divisor;
  }

  // Whether the output's runs are long enough for wide stores.
  static bool suit(const Layout& layout) {
    const Walk walk(layout, 0);
    return walk.stride[0] == sizeof(T) && walk.size[0].divisor >= Lanes;
  }

  __device__ __forceinline__ Slot in_run(uint32_t run_index, uint32_t slot) const {
    const int64_t start = output.at(run_index * run).address;
    const int col = static_cast<int>(slot * Lanes) - static_cast<int>((start & 15) / sizeof(T));
    const int first = max(0, -col);
    return {start + col * static_cast<int64_t>(sizeof(T)), run_index * run + col + first, first,
            min(Lanes, static_cast<int>(run) - col) - first};
  }

  // A slot whose count is 0 or less has nothing to do.
  __device__ __forceinline__ Slot operator[](uint32_t slot) const {
    if (slot >= total) return {};
    if constexpr (Lanes == 1) return {output.at(slot).address, slot, 0, 1};
    const auto part = per_run.divmod(slot);
    return in_run(part.div, part.mod);
  }
};

// Out of line: this is the rare case, and inlined in every kernel it doubles the compile time.
template <class T>
__device__ __noinline__ uint4 gather(const Walk& input, uint32_t index, int first, int count) {
  Pack<T> pack{};
  Position position{0, 0};
#pragma unroll
  for (int j = 0; j < kWide<T>; ++j) {
    if (j < first || j >= first + count) continue;
    if (position.run == 0) position = input.at(index + j - first);
    pack.lane[j] = element_at<T>(position.address);
    position = {position.address + input.stride[0], position.run - 1};
  }
  return bits_as<uint4>(pack);
}

// A load in flight. Start every load before finishing any, so that their latencies overlap.
template <class T, int Lanes = kWide<T>>
struct Load {
  static constexpr int kRepeat = -1;
  uint4 low{}, high{};
  int shift = 0;  // In bytes.

  __device__ __forceinline__ void start(const Walk& input, const Slot& slot) {
    const Position position = input.at(slot.index);
    const int64_t lane_0 = position.address - slot.first * sizeof(T);
    const int64_t word = lane_0 & ~int64_t{15};
    const bool one_run = position.run >= slot.count;
    shift = lane_0 & 15;
    // Lanes that the slot does not use may be read too, but never outside the operand.
    if (one_run && input.stride[0] == sizeof(T) && word >= input.begin &&
        word + (shift ? 32 : 16) <= input.end) {
      low = element_at<uint4>(word);
      if (shift) high = element_at<uint4>(word + 16);
    } else if (one_run && input.stride[0] == 0) {
      memcpy(&low, &element_at<T>(position.address), sizeof(T));
      shift = kRepeat;
    } else {
      low = gather<T>(input, slot.index, slot.first, slot.count);
      shift = 0;
    }
  }

  __device__ __forceinline__ Pack<T> finish() const {
    if (shift == 0) return bits_as<Pack<T>>(low);
    if (shift == kRepeat) {
      Pack<T> pack = bits_as<Pack<T>>(low);
#pragma unroll
      for (int j = 1; j < Lanes; ++j) pack.lane[j] = pack.lane[0];
      return pack;
    }
    // Constant indices keep the words in registers.
    uint32_t words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
    for (int i = 0; i < 6; ++i) words[i] = shift & 8 ? words[i + 2] : words[i];
    if constexpr (sizeof(T) < 8) {
#pragma unroll
      for (int i = 0; i < 5; ++i) words[i] = shift & 4 ? words[i + 1] : words[i];
    }
    if constexpr (sizeof(T) < 4) {
#pragma unroll
      for (int i = 0; i < 4; ++i) words[i] = __funnelshift_r(words[i], words[i + 1], shift * 8);
    }
    return bits_as<Pack<T>>(uint4{words[0], words[1], words[2], words[3]});
  }
};

template <class T>
struct Load<T, 1> {
  T value{};

  __device__ __forceinline__ void start(const Walk& input, const Slot& slot) {
    value = element_at<T>(input.at(slot.index).address);
  }
  __device__ __forceinline__ Pack<T, 1> finish() const { return {{value}}; }
};

template <class T, int Lanes>
__device__ __forceinline__ void store(const Slot& slot, const Pack<T, Lanes>& pack) {
  if constexpr (sizeof(pack) == 16) {
    if (slot.count == Lanes) {
      element_at<uint4>(slot.address) = bits_as<uint4>(pack);
      return;
    }
  }
#pragma unroll
  for (int j = 0; j < Lanes; ++j) {
    if (j >= slot.first && j < slot.first + slot.count) {
      element_at<T>(slot.address + j * sizeof(T)) = pack.lane[j];
    }
  }
}

}  // namespace atenport::cuda
