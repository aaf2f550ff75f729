// Inputs that can follow a contiguous output word by word, whatever the length of its rows.
#pragma once

#include "common/cuda/packs.cuh"

namespace atenport::cuda {

enum class Words {
  kNone,
  kDense,
  kInRows,    // Its rows are whole aligned words.
  kRepeated,  // It has one value for each row, and a word meets at most two rows.
};

inline Words words_of(const Layout& layout, int operand) {
  const Dim& along = layout.dims[0];
  const int64_t row_bytes = along.size * layout.item_size;
  if (layout.is_dense(operand)) return layout.address[operand] % 16 ? Words::kNone : Words::kDense;
  if (along.stride[operand] == 0) return row_bytes >= 16 ? Words::kRepeated : Words::kNone;
  int64_t offsets = layout.address[operand] | row_bytes;
  for (size_t d = 1; d < layout.dims.size(); ++d) offsets |= layout.dims[d].stride[operand];
  const bool is_whole = along.stride[operand] == layout.item_size && offsets % 16 == 0;
  return is_whole ? Words::kInRows : Words::kNone;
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
  const Lane first = element_at<Lane>(at.address);
  if (at.run >= kWide<T>) return repeated(first);
  const Lane second = element_at<Lane>(operand.at(index + at.run).address);
  Pack<Lane> pack;
#pragma unroll
  for (int j = 0; j < kWide<T>; ++j) pack.lane[j] = j < at.run ? first : second;
  return bits_as<uint4>(pack);
}

}  // namespace atenport::cuda
