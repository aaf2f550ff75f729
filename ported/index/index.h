// The kernels of index_fill and index_copy. A slice is what one index names: all of the tensor at
// one place along `dim`.
#pragma once

#include <optional>

#include "masked/fill.h"

namespace atenport {

struct Indices {
  const int64_t* data;
  int64_t count, stride;
  int64_t slices;  // The size of `dim`.
  int64_t lowest;  // 0, or -slices where negative indices count from the end.

  C10_HOST_DEVICE int64_t operator[](int64_t position) const { return data[position * stride]; }
  C10_HOST_DEVICE bool allows(int64_t index) const { return (index >= lowest) & (index < slices); }
  C10_HOST_DEVICE int64_t slice(int64_t index) const { return index < 0 ? index + slices : index; }
};

// These follow kOut and kSelf. The position is not memory: it counts along `dim`, and so keeps that
// dim from merging with another, and follows any reordering or splitting.
constexpr int kSource = 2, kPosition = 3;

// Writes the slices that the indices name. The layout has one slice for each index, and places
// slice `position` of the output; the kernel moves that to where the index says. It has no self.
struct Scatter {
  Layout layout;
  Indices indices;
  int64_t out_stride;              // Along `dim`, in bytes.
  std::optional<FillValue> value;  // Stands in for the source.
};

// Inverts the indices into a table with an entry for each slice, which is 0 if no index names it.
// Otherwise a 1-byte entry is 1, and a 4-byte one is 1 plus the last position that names it.
struct Inversion {
  Indices indices;
  void* table;
  int64_t entry_size;
};

// Writes every slice of the output, from self or from the source as the table says. The layout
// places the source's first slice.
struct Gather {
  Layout layout;
  const uint32_t* table;
  int64_t source_slices, source_stride;  // Along `dim`; the stride is in bytes.
  bool in_place;
};

inline Kernel<void(const Scatter&)> scatter_kernel;
inline Kernel<void(const Inversion&)> inversion_kernel;
inline Kernel<void(const Gather&)> gather_kernel;

}  // namespace atenport
