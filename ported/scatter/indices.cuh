// Reading and checking indices on a GPU, and the order in which elements are visited.
#pragma once

#include "common/cuda/packs.cuh"
#include "scatter/scatter.h"

namespace atenport::cuda {

struct Bins {
  int64_t count, stride;
  int64_t packed_begin, packed_end;  // All memory between them is bins.
  bool has_narrow_indices;

  explicit Bins(const Pairing& call)
      : count(call.bins),
        stride(call.along.stride[kIndexed]),
        packed_begin(call.lines.address[kIndexed]),
        packed_end(packed_begin + call.packed_bytes),
        has_narrow_indices(call.has_narrow_indices) {}

  __device__ __forceinline__ int64_t index_at(int64_t address) const {
    return has_narrow_indices ? element_at<int32_t>(address) : element_at<int64_t>(address);
  }

  __device__ __forceinline__ bool has(int64_t index) const { return uint64_t(index) < count; }

  // One assert for all of a thread's indices keeps its loads together.
  template <int Count>
  __device__ __forceinline__ bool check(const int64_t (&indices)[Count]) const {
    bool are_in_range = true;
#pragma unroll
    for (const int64_t index : indices) are_in_range &= has(index);
    CUDA_KERNEL_ASSERT(are_in_range && "index out of bounds");
    return are_in_range;
  }
};

// For the kernels that give each thread a few elements, or a few words of whole rows.
struct ByElements {
  static constexpr int kSteps = 4;
  Walk dense, index, indexed;
  Bins bins;
  uint32_t numel;

  ByElements(const Pairing& call, const Layout& layout)
      : dense(layout, kDense),
        index(layout, kIndex),
        indexed(layout, kIndexed),
        bins(call),
        numel(layout.numel()) {}

  int64_t blocks() const { return ceil_div(numel, kSteps * kThreads); }

  __device__ __forceinline__ uint32_t number(int step) const {
    return (blockIdx.x * kSteps + step) * kThreads + threadIdx.x;
  }

  // A step beyond the end repeats the last element, so that no load needs a branch.
  __device__ __forceinline__ int64_t address(const Walk& operand, int step) const {
    return operand.at(min(number(step), numel - 1)).address;
  }

  // The addresses of the thread's bins. False if it has a bad index.
  __device__ __forceinline__ bool find_bins(int64_t (&found)[kSteps]) const {
#pragma unroll
    for (int step = 0; step < kSteps; ++step) found[step] = bins.index_at(address(index, step));
    const bool are_valid = bins.check(found);
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      found[step] = address(indexed, step) + found[step] * bins.stride;
    }
    return are_valid;
  }
};

// Makes whole rows' elements as wide as their alignment allows, up to 16 bytes.
inline Layout in_words(const Pairing& call, Layout layout) {
  if (!has_whole_rows(layout)) return layout;
  Dim& row = layout.dims[0];
  int64_t offsets = 16 | row.size * layout.item_size | call.along.stride[kIndexed];
  for (const int k : {kDense, kIndexed}) {
    offsets |= layout.address[k];
    for (size_t d = 1; d < layout.dims.size(); ++d) offsets |= layout.dims[d].stride[k];
  }
  const int64_t word = std::max(offsets & -offsets, layout.item_size);
  row.size /= word / layout.item_size;
  layout.item_size = row.stride[kDense] = row.stride[kIndexed] = word;
  return layout;
}

// Calls `piece` on all elements. Where each of many columns has indices of its own, a row of the
// index reaches all over the bins. Strips of columns then come first, whose bins stay in L2.
template <class Piece>
void for_each_strip(const Pairing& call, const Piece& piece) {
  const Dim across = call.lines.dims[0];
  const int64_t size = call.lines.item_size, width = 256 / size;
  const bool are_columns = across.stride[kIndex] != 0 && across.stride[kIndexed] == size;
  if (call.is_along_fastest() || !are_columns || across.size < 2 * width ||
      across.size * size * call.bins < 16 << 20) {
    return for_each_launch(call.elements(), piece);
  }
  Layout strips = call.lines;
  Dim down = call.along, next{across.size / width};
  down.stride[kIndexed] = 0;
  for (int k = 0; k < strips.operands; ++k) next.stride[k] = across.stride[k] * width;
  strips.dims[0].size = width;
  strips.dims.insert(strips.dims.begin() + 1, {down, next});
  for_each_launch(strips, piece);
  for (int k = 0; k < strips.operands; ++k) strips.address[k] += next.size * next.stride[k];
  strips.dims[0].size = across.size % width;
  strips.dims[2].size = 1;
  for_each_launch(strips, piece);
}

// For the kernels that keep a line's bins in shared memory, and give a block a part of the line.
struct ByLines {
  static constexpr int kSteps = 4;
  Walk dense, index, indexed;
  Bins bins;
  int64_t dense_stride, index_stride, length, part_length;
  Divider parts;

  ByLines(const Pairing& call, const Layout& lines, int64_t part_length)
      : dense(lines, kDense),
        index(lines, kIndex),
        indexed(lines, kIndexed),
        bins(call),
        dense_stride(call.along.stride[kDense]),
        index_stride(call.along.stride[kIndex]),
        length(call.along.size),
        part_length(part_length),
        parts(ceil_div(length, part_length)) {}
};

// Blocks that take much shared memory are few, and so have to be large.
inline int threads_for(int64_t shared_bytes) {
  return shared_bytes <= 16 << 10 ? 256 : shared_bytes <= 48 << 10 ? 512 : 1024;
}

}  // namespace atenport::cuda
