#ifndef THC_GENERIC_FILE
#define THC_GENERIC_FILE "generic/THCTensorTriangular.cu"
#else

template <bool Upper>
static void THCTensor_(triangle)(THCState* state, THCTensor* result, THCTensor* self, int64_t k) {
  THArgCheck(self->nDimension == 2 && THCTensor_(nElement)(state, self) > 0, 1,
             "expected a non-empty matrix");
  THCTensor_(resizeAs)(state, result, self);
  const THCStaged<THCTensor> staged(state, result);
  THCTensor* out = staged.get();

  // A dimension of size 1 may have any stride. One beyond every offset makes its index come out 0.
  const int64_t span =
      (out->size[0] - 1) * out->stride[0] + (out->size[1] - 1) * out->stride[1] + 1;
  const TensorTriOp<real, Upper> op{THCTensor_(data)(state, out),
                                    out->size[0] > 1 ? out->stride[0] : span,
                                    out->size[1] > 1 ? out->stride[1] : span, k};
  if (result == self) {
    THC_CHECK_APPLY(THC_pointwiseApply1(state, out, op));
  } else {
    THC_CHECK_APPLY(THC_pointwiseApply2(state, out, self, op));
  }
  staged.commit();
}

void THCTensor_(triu)(THCState* state, THCTensor* result, THCTensor* self, int64_t k) {
  THCTensor_(triangle)<true>(state, result, self, k);
}

void THCTensor_(tril)(THCState* state, THCTensor* result, THCTensor* self, int64_t k) {
  THCTensor_(triangle)<false>(state, result, self, k);
}

#endif
