// Cuts the members into pieces and shares those among threads. Each piece is a call of the ordinary
// pointwise kernel, so the two routes cannot differ.
#include "common/cpu/loops.h"
#include "foreach.h"

namespace atenport::cpu {
namespace {

constexpr int64_t kPiece = 32768;     // The pointwise loop gives this many to one thread.
constexpr int64_t kCastPiece = 2048;  // Their floats stay in L1.

struct Piece {
  const Member* member;
  int64_t begin, count;
};

void run(const Batch& batch, const Piece& piece) {
  const Member& member = *piece.member;
  const int inputs = inputs_of(batch.operation);
  Pointwise call{member.dtype};
  call.constants.resize(inputs);
  if (member.second == Second::kConstant) call.constants[1] = *member.constant;
  float floats[kMaxInputs][kCastPiece];
  if (member.layout >= 0) {
    call.layout = batch.layouts[member.layout];
  } else {
    Layout& layout = call.layout;
    layout.item_size = elementSize(member.dtype);
    layout.dims.push_back({piece.count});
    layout.dims[0].stride.fill(layout.item_size);
    layout.address[layout.operands++] = member.address[0] + piece.begin * layout.item_size;
    for (int i = 0; i < inputs; ++i) {
      if (call.constants[i]) continue;
      const c10::ScalarType own = member.input_dtypes[i];
      int64_t address = member.address[1 + i] + piece.begin * elementSize(own);
      if (own != member.dtype) {
        ATENPORT_DISPATCH_UP_TO_FLOAT(own, [&] {
          std::copy_n(reinterpret_cast<const scalar_t*>(address), piece.count, floats[i]);
        });
        address = reinterpret_cast<int64_t>(floats[i]);
      }
      layout.address[layout.operands++] = address;
    }
  }
  pointwise_kernel_of(batch.operation).cpu(call, *member.factor);
}

void run_batch(const Batch& batch) {
  std::vector<Piece> pieces;
  pieces.reserve(batch.members.size());
  int64_t total = 0;
  for (const Member& member : batch.members) {
    const bool casts = member.casts(inputs_of(batch.operation));
    if (!casts && outgrows_cache(member.numel * elementSize(member.dtype))) {
      run(batch, {&member, 0, member.numel});  // Whole, it is written past the cache.
      continue;
    }
    const int64_t step = member.layout >= 0 ? member.numel : casts ? kCastPiece : kPiece;
    for (int64_t begin = 0; begin < member.numel; begin += step) {
      pieces.push_back({&member, begin, std::min(step, member.numel - begin)});
    }
    total += member.numel;
  }
  if (pieces.empty()) return;
  for_each_range(pieces.size(), total / pieces.size(), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) run(batch, pieces[i]);
  });
}

void div(const Pointwise& call, c10::ArrayRef<c10::Scalar>) {
  ATENPORT_DISPATCH_FLOATS(call.dtype, "div", [&] {
    loop<scalar_t, 2>(call, [](auto self, auto other) { return self / other; });
  });
}

}  // namespace

ATENPORT_KERNEL(foreach_kernel, cpu, run_batch);
ATENPORT_KERNEL(div_kernel, cpu, div);

}  // namespace atenport::cpu
