// Passes totals along a chain of blocks within one launch, so that each element is read only once.
//
// The tiles of a chain are the leaves of a tree. Each block publishes its own total, and that of
// every node that it is the last leaf of. What comes before a tile is then the earlier siblings of
// each of its ancestors. No block waits for a long line of others, and unlike in the usual
// look-back, the order of operations does not depend on timing: every run gives the same bits.
// A block waits only for lower-numbered ones, which the hardware starts first.
#pragma once

#include "common/cuda/mailboxes.cuh"

namespace atenport::cuda {

template <class Run>
struct Carries {
  using Value = decltype(Run::number);

  Mailboxes<Run> totals;  // Level after level; in each, node after node.
  Mailboxes<Value> ends;  // Each tile's last running value, if runs can be in doubt.
  int64_t chains = 0;     // Of all strips and planes. It is 0 if each chain fits in a tile.
  int radix_log2 = 0;

  // The returned memory must outlive the launch's enqueueing.
  c10::DataPtr allocate(int64_t chain_count, uint32_t steps, int parts) {
    chains = chain_count;
    for (radix_log2 = 3; 2 << radix_log2 <= parts;) ++radix_log2;
    ends.count = Run::kCanDoubt ? steps * chains : 0;
    int64_t nodes = 0;
    for (; steps > 0; steps >>= radix_log2) nodes += steps;
    c10::DataPtr memory = totals.allocate(nodes * chains, ends.count * ends.kPieces);
    ends.words = totals.words + totals.count * totals.kPieces;
    return memory;
  }

  __device__ __forceinline__ void publish(int64_t node, int64_t chain, Run value) const {
    totals.publish(node * chains + chain, value);
  }

  __device__ __forceinline__ Run await(int64_t node, int64_t chain) const {
    return totals.await(node * chains + chain);
  }
};

}  // namespace atenport::cuda
