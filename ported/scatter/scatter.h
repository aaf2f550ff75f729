// The kernels of gather and scatter_add, which pair elements in the same way. One tensor is dense:
// it has an element for each index. The other is indexed: along `dim`, the index says where.
//
//   gather       dense[i][j] = indexed[i][index[i][j]]
//   scatter_add  indexed[i][index[i][j]] += dense[i][j]
#pragma once

#include "common/kernel.h"

namespace atenport {

// kOrder is not memory: it counts the elements in the order that suits the dense tensor.
enum PairingOperand { kOrder, kDense, kIndex, kIndexed, kRanks };

// The positions along `dim` are one line. Its indexed elements are its bins.
struct Pairing {
  c10::ScalarType dtype;
  Layout lines;  // All dims of the index but `dim`.
  Dim along;     // Its size is the index's.
  int64_t bins;
  bool has_narrow_indices;  // They are int32.
  bool bins_may_coincide;   // As in a view made by unfold().
  int64_t packed_bytes;     // Those of the indexed tensor, if it has no gaps. Otherwise 0.
  // Its last bytes, if their aligned 4-byte word reaches beyond its storage.
  int64_t tail_address, tail_bytes;
  bool checks_first;  // A CPU's scatter_add must write nothing if an index is bad.

  bool is_along_fastest() const {
    return along.size > 1 && along.stride[kOrder] == lines.item_size;
  }

  // All dims, with each element at bin 0 of its line.
  Layout elements() const {
    Layout all = lines;
    all.dims.push_back(along);
    all.dims.back().stride[kIndexed] = 0;
    all.coalesce();
    return all;
  }
};

// Whether each row of dim 0 has one index, and is contiguous in both other tensors.
inline bool has_whole_rows(const Layout& layout) {
  const PerOperand& stride = layout.dims[0].stride;
  return stride[kIndex] == 0 && stride[kDense] == layout.item_size &&
         stride[kIndexed] == layout.item_size;
}

// An index out of range raises on a CPU. On a GPU it is a device-side assert, and is skipped.
inline Kernel<void(const Pairing&)> gather_along_kernel, scatter_add_kernel;

// Only for a CPU. It raises as those would, but before anything is written.
inline Kernel<void(const Pairing&)> index_check_kernel;

// Only for a GPU. Each line's indices are sorted, and kRanks holds the positions that they had.
inline Kernel<void(const Pairing&)> sorted_add_kernel;

}  // namespace atenport
