// Inputs that can follow a contiguous output word by word, whatever the length of its rows.
#pragma once

#include "common/cuda/packs.cuh"

namespace atenport::cuda {

enum class Words {
  kNone,
  kDense,
  kInRows,    // Its rows are whole aligned words.
  kRepeated,  // It has one value for each row, and a word meets at most two rows.
  kGathered,  // It is read lane by lane, and a word meets at most two rows.
};

// Otherwise the rows kernel or the strided one is faster. The bounds were measured on Hopper.
inline bool is_worth_gathering(const Layout& layout, int operand) {
  constexpr int64_t kLongRow = 512, kLongestStep = 3;
  const int64_t stride = layout.dims[0].stride[operand];
  if (stride != layout.item_size) return stride <= kLongestStep * layout.item_size;
  const auto repeats = [&](const Dim& dim) { return dim.stride[operand] == 0; };
  return layout.dims[0].size < kLongRow || std::ranges::any_of(layout.dims, repeats);
}

inline Words words_of(const Layout& layout, int operand) {
  const Dim& along = layout.dims[0];
  const int64_t row_bytes = along.size * layout.item_size;
  if (layout.is_dense(operand) && layout.address[operand] % 16 == 0) return Words::kDense;
  if (row_bytes < 16) return Words::kNone;
  if (along.stride[operand] == 0) return Words::kRepeated;
  int64_t offsets = layout.address[operand] | row_bytes;
  for (size_t d = 1; d < layout.dims.size(); ++d) offsets |= layout.dims[d].stride[operand];
  if (along.stride[operand] == layout.item_size && offsets % 16 == 0) return Words::kInRows;
  return is_worth_gathering(layout, operand) ? Words::kGathered : Words::kNone;
}

inline bool runs_in_words(const Layout& layout) {
  for (int k = 1; k < layout.operands; ++k) {
    if (words_of(layout, k) == Words::kNone) return false;
  }
  return words_of(layout, 0) == Words::kDense;
}

// The lanes from `index` on, all of which exist.
template <class T>
__device__ __forceinline__ uint4 word_at(const Walk& operand, Words words, uint32_t index) {
  using Lane = Bits<sizeof(T)>;
  const Position at = operand.at(index);
  if (words == Words::kInRows) return __ldg(&element_at<uint4>(at.address));
  const bool is_one_run = at.run >= kWide<T>;
  if (words == Words::kRepeated && is_one_run) return repeated(element_at<Lane>(at.address));
  const int64_t next = is_one_run ? at.address : operand.at(index + at.run).address;
  Pack<Lane> pack;
  const auto gather = [&](int64_t stride) {
    const int64_t second = next - at.run * stride;  // Where lane 0 would be in the next row.
#pragma unroll
    for (int j = 0; j < kWide<T>; ++j) {
      pack.lane[j] = element_at<Lane>((j < at.run ? at.address : second) + j * stride);
    }
  };
  if (words == Words::kRepeated) {
    const Lane first = element_at<Lane>(at.address), second = element_at<Lane>(next);
#pragma unroll
    for (int j = 0; j < kWide<T>; ++j) pack.lane[j] = j < at.run ? first : second;
  } else if (operand.stride[0] == sizeof(T)) {
    gather(sizeof(T));  // A constant becomes part of each load.
  } else {
    gather(operand.stride[0]);
  }
  return bits_as<uint4>(pack);
}

}  // namespace atenport::cuda
