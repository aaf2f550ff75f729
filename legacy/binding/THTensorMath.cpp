// THTensorMath.h. Each result is computed apart and then stored, so it may be an operand too.
#include <ATen/InferSize.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>

#include "TH/TH.h"

namespace {

at::ScalarType typeOf(THOperand operand) {
  switch (operand.raw->storage->elementSize) {
    case 1:
      return operand.isSigned ? at::kChar : at::kByte;
    case 2:
      return at::kShort;
    case 4:
      return operand.isFloating ? at::kFloat : at::kInt;
    default:
      return operand.isFloating ? at::kDouble : at::kLong;
  }
}

c10::IntArrayRef sizesOf(const THRawTensor* raw) {
  const bool isEmpty = THFfiEra && raw->nDimension == 0;  // Then size[0] is 0.
  return {raw->size, isEmpty ? 1 : static_cast<size_t>(raw->nDimension)};
}

at::Tensor view(THOperand operand) {
  const THRawTensor* raw = operand.raw;
  const auto options = at::dtype(typeOf(operand)).device(operand.isCuda ? at::kCUDA : at::kCPU);
  // ATen asks a CUDA pointer for its device, and an empty tensor has no pointer to ask.
  if (THRawTensor_nElement(raw) == 0) {
    return at::from_blob(nullptr, {0}, typeOf(operand)).new_empty(sizesOf(raw), options);
  }
  const c10::IntArrayRef strides(raw->stride, raw->nDimension);
  return at::from_blob(THRawTensor_data(raw), sizesOf(raw), strides, options);
}

at::Tensor shapedLike(THOperand operand, THOperand like) {
  const ptrdiff_t count = THRawTensor_nElement(operand.raw),
                  wanted = THRawTensor_nElement(like.raw);
  if (count != wanted) THError("inconsistent tensor size: %td elements, not %td", count, wanted);
  return view(operand).reshape(sizesOf(like.raw));
}

void store(THOperand result, const at::Tensor& values) {
  THRawTensor_resizeNd(result.raw, static_cast<int>(values.dim()), values.sizes().data(), nullptr);
  view(result).copy_(values);
}

at::Scalar scalar(THNumber number, THOperand like) {
  if (like.isFloating) return static_cast<double>(number);
  return static_cast<int64_t>(number);
}

THNumber numberIn(const at::Tensor& tensor) {
  if (tensor.is_floating_point()) return tensor.item<double>();
  return tensor.item<int64_t>();
}

template <typename Divisor>
at::Tensor divide(const at::Tensor& dividend, const Divisor& divisor) {
  return dividend.is_floating_point() ? dividend.div(divisor) : dividend.div(divisor, "trunc");
}

at::ScalarType wideTypeOf(THOperand operand) {
  return operand.isFloating ? at::kDouble : at::kLong;
}

// ATen would broadcast the tensor that a product is added to.
void checkProductShape(THMathOp op, THOperand t, THOperand left, THOperand right) {
  at::DimVector sizes(sizesOf(left.raw));
  if (op != TH_OP_addr && !sizes.empty()) sizes.pop_back();
  if (op != TH_OP_addmv && !sizesOf(right.raw).empty()) sizes.push_back(sizesOf(right.raw).back());
  if (sizesOf(t.raw) != c10::IntArrayRef(sizes)) {
    THError("size mismatch: a product cannot be added to %s", THRawTensor_sizeDesc(t.raw).str);
  }
}

// ATen would count a negative one from the end.
void checkDim(THOperand t, int dim) {
  THArgCheck(dim >= 0 && dim < THRawTensor_nDimensionLegacyNoScalars(t.raw), 3,
             "dimension %d is out of range", dim);
}

char* elementAt(const THRawTensor* raw, int dims, const int64_t* index) {
  THArgCheck(THRawTensor_nDimensionLegacyNoScalars(raw) == dims, 1,
             "the tensor must have %d dimensions", dims);
  ptrdiff_t offset = 0;
  for (int d = 0; d < dims; d++) {
    THArgCheck(index[d] >= 0 && index[d] < raw->size[d], d + 2, "out of range");
    offset += index[d] * raw->stride[d];
  }
  return static_cast<char*>(THRawTensor_data(raw)) + offset * raw->storage->elementSize;
}

at::Tensor deviceElement(THOperand operand, char* address) {
  return at::from_blob(address, {}, at::dtype(typeOf(operand)).device(at::kCUDA));
}

// Old code calls get and set in its inner loops, so on the CPU they make no tensor.
template <typename Function>
THNumber withHostElement(THOperand operand, char* address, Function function) {
  switch (typeOf(operand)) {
#define TH_CASE(T, Name)     \
  case at::ScalarType::Name: \
    return function(*reinterpret_cast<T*>(address));
    AT_FORALL_SCALAR_TYPES(TH_CASE)
#undef TH_CASE
    default:
      THError("unknown element type");
  }
}

}  // namespace

void THOperand_copy(THOperand target, THOperand source) {
  view(target).copy_(shapedLike(source, target));
}

void THOperand_map(THMathOp op, THOperand result, THOperand t, THNumber first, THNumber second) {
  const at::Tensor x = view(t);
  const at::Scalar a = scalar(first, t), b = scalar(second, t);
  // clang-format off
  switch (op) {
    case TH_OP_add: return store(result, x.add(a));
    case TH_OP_sub: return store(result, x.sub(a));
    case TH_OP_mul: return store(result, x.mul(a));
    case TH_OP_div:
      THArgCheck(!t.isCuda || first != 0, 3, "division by zero");
      return store(result, divide(x, a));
    case TH_OP_pow: return store(result, x.pow(a));
    case TH_OP_clamp: return store(result, x.masked_fill(x.gt(b), b).masked_fill_(x.lt(a), a));
    case TH_OP_abs: return store(result, x.abs());
    case TH_OP_neg: return store(result, x.neg());
    case TH_OP_sqrt: return store(result, x.sqrt());
    case TH_OP_exp: return store(result, x.exp());
    case TH_OP_log: return store(result, x.log());
    case TH_OP_tanh: return store(result, x.tanh());
    case TH_OP_sigmoid: return store(result, x.sigmoid());
    default: THError("op %d does not map", op);
  }
}

void THOperand_combine(THMathOp op, THOperand result, THOperand t, THNumber scale, THOperand other) {
  const at::Tensor x = view(t), y = shapedLike(other, t);
  switch (op) {
    case TH_OP_add: return store(result, x.add(y, scalar(scale, t)));
    case TH_OP_sub: return store(result, x.sub(y, scalar(scale, t)));
    case TH_OP_mul: return store(result, x.mul(y));
    case TH_OP_div: return store(result, divide(x, y));
    default: THError("op %d does not combine", op);
  }
}

void THOperand_accumulate(THMathOp op, THOperand result, THNumber beta, THOperand t, THNumber alpha,
                          THOperand left, THOperand right) {
  const bool isPointwise = op == TH_OP_addcmul || op == TH_OP_addcdiv;
  // TH began with this copy, even if the result was also one of the factors.
  if (isPointwise && result.raw != t.raw) store(result, view(t).clone());
  if (!isPointwise) checkProductShape(op, t, left, right);
  const at::Tensor x = view(t);
  const at::Scalar a = scalar(alpha, t), b = scalar(beta, t);
  switch (op) {
    case TH_OP_addcmul: return store(result, x.add(shapedLike(left, t).mul(a).mul(shapedLike(right, t))));
    case TH_OP_addcdiv:
      if (t.isCuda) return store(result, x.add(divide(shapedLike(left, t), shapedLike(right, t)).mul(a)));
      return store(result, x.add(divide(shapedLike(left, t).mul(a), shapedLike(right, t))));
    case TH_OP_addmm: return store(result, x.addmm(view(left), view(right), b, a));
    case TH_OP_addmv: return store(result, x.addmv(view(left), view(right), b, a));
    case TH_OP_addr: return store(result, x.addr(view(left), view(right), b, a));
    case TH_OP_baddbmm: return store(result, x.baddbmm(view(left), view(right), b, a));
    default: THError("op %d does not accumulate", op);
  }
}

THNumber THOperand_reduce(THMathOp op, THOperand t) {
  THArgCheck(!THFfiEra || op == TH_OP_sumall || t.raw->nDimension > 0, 1, "the tensor is empty");
  const at::Tensor x = view(t);
  switch (op) {
    case TH_OP_sumall: return numberIn(x.sum(wideTypeOf(t)));
    case TH_OP_meanall: return numberIn(x.mean(at::kDouble));
    case TH_OP_minall: return numberIn(x.min());
    case TH_OP_maxall: return numberIn(x.max());
    default: THError("op %d does not reduce", op);
  }
  // clang-format on
}

THNumber THOperand_dot(THOperand left, THOperand right) {
  return numberIn(view(left).mul(shapedLike(right, left)).sum(wideTypeOf(left)));
}

void THOperand_sum(THOperand result, THOperand t, int dim, int keepdim) {
  checkDim(t, dim);
  // TH made no scalars.
  store(result, view(t).sum(dim, keepdim || t.raw->nDimension == 1, wideTypeOf(t)));
}

void THOperand_indexSelect(THOperand result, THOperand t, int dim, THOperand index) {
  checkDim(t, dim);
  store(result, view(t).index_select(dim, view(index)));
}

THNumber THOperand_get(THOperand t, int dims, const int64_t* index) {
  char* address = elementAt(t.raw, dims, index);
  if (t.isCuda) return numberIn(deviceElement(t, address));
  return withHostElement(t, address, [](auto& element) { return element; });
}

void THOperand_set(THOperand t, int dims, const int64_t* index, THNumber value) {
  char* address = elementAt(t.raw, dims, index);
  if (t.isCuda) {
    deviceElement(t, address).fill_(scalar(value, t));
  } else {
    withHostElement(t, address, [=](auto& element) { return element = value; });
  }
}

THRawTensor* THRawTensor_newView(THRawTensor* self, THLongStorage* size) {
  THArgCheck(THRawTensor_isContiguous(self), 1, "the tensor is not contiguous");
  const auto sizes =
      at::infer_size_dv(c10::IntArrayRef(size->data, size->size), THRawTensor_nElement(self));
  return THRawTensor_newWithStorage(self->storage, self->storageOffset,
                                    static_cast<int>(sizes.size()), sizes.data(), nullptr);
}

void THRawTensor_unsqueeze(THRawTensor* self, THRawTensor* src, int dim) {
  THArgCheck(dim >= 0 && dim <= (src ? src : self)->nDimension, 2, "dimension out of range");
  THArgCheck(!THFfiEra || (src ? src : self)->nDimension > 0, 2, "the tensor is empty");
  THRawTensor_set(self, src);
  at::DimVector sizes(sizesOf(self)), strides(self->stride, self->stride + self->nDimension);
  strides.insert(strides.begin() + dim, dim < self->nDimension ? sizes[dim] * strides[dim] : 1);
  sizes.insert(sizes.begin() + dim, 1);
  THRawTensor_resizeNd(self, static_cast<int>(sizes.size()), sizes.data(), strides.data());
}
