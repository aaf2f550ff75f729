#include <torch/extension.h>

#include <TH/TH.h>

#include "box_pool.h"

static const Box* rows_of(const at::Tensor& boxes) {
  return reinterpret_cast<const Box*>(boxes.data<int64_t>());
}

static void check_boxes(const at::Tensor& boxes, int64_t batch, int64_t height, int64_t width) {
  AT_CHECK(boxes.dim() == 2 && boxes.size(1) == 5, "boxes must be K x 5, not ", boxes.sizes());
  const at::Tensor host = boxes.cpu().contiguous();
  for (int k = 0; k < host.size(0); k++) {
    const Box box = rows_of(host)[k];
    THArgCheck(0 <= box.image && box.image < batch, 2, "box %d is in no image", k);
    THArgCheck(0 <= box.left && box.left < box.right && box.right <= width && 0 <= box.top &&
                   box.top < box.bottom && box.bottom <= height,
               2, "box %d is empty or outside its image", k);
  }
}

template <typename T>
static void pool(const T* features, const Box* boxes, int64_t count, int64_t channels,
                 int64_t height, int64_t width, T* output) {
  for (int64_t i = 0; i < count; i++) {
    const Box box = boxes[i / channels];
    const T* plane = features + (box.image * channels + i % channels) * height * width;
    T sum = 0;
    for (int64_t y = box.top; y < box.bottom; y++) {
      for (int64_t x = box.left; x < box.right; x++) sum += plane[y * width + x];
    }
    output[i] = sum / box.area();
  }
}

template <typename T>
static void spread(const T* grad_output, const Box* boxes, int64_t count, int64_t channels,
                   int64_t height, int64_t width, T* grad_features) {
  for (int64_t i = 0; i < count; i++) {
    const Box box = boxes[i / channels];
    T* plane = grad_features + (box.image * channels + i % channels) * height * width;
    const T share = grad_output[i] / box.area();
    for (int64_t y = box.top; y < box.bottom; y++) {
      for (int64_t x = box.left; x < box.right; x++) plane[y * width + x] += share;
    }
  }
}

at::Tensor box_pool_forward(at::Tensor features, at::Tensor boxes) {
  AT_CHECK(features.dim() == 4, "features must be N x C x H x W, not ", features.sizes());
  AT_CHECK(features.device() == boxes.device(), "features and boxes are on different devices");
  check_boxes(boxes, features.size(0), features.size(2), features.size(3));
  features = features.contiguous();
  boxes = boxes.contiguous();
  if (features.type().is_cuda()) {
#ifdef WITH_CUDA
    return box_pool_forward_cuda(features, boxes);
#else
    AT_ERROR("box_pool was built without CUDA");
#endif
  }
  at::Tensor output = at::empty({boxes.size(0), features.size(1)}, features.options());
  AT_DISPATCH_FLOATING_TYPES(features.type(), "box_pool_forward", [&] {
    pool(features.data<scalar_t>(), rows_of(boxes), output.numel(), features.size(1),
         features.size(2), features.size(3), output.data<scalar_t>());
  });
  return output;
}

at::Tensor box_pool_backward(at::Tensor grad_output, at::Tensor boxes, int64_t batch,
                             int64_t height, int64_t width) {
  check_boxes(boxes, batch, height, width);
  AT_ASSERTM(grad_output.dim() == 2 && grad_output.size(0) == boxes.size(0),
             "the gradient must have one row for each box");
  grad_output = grad_output.contiguous();
  boxes = boxes.contiguous();
  if (grad_output.type().is_cuda()) {
#ifdef WITH_CUDA
    return box_pool_backward_cuda(grad_output, boxes, batch, height, width);
#else
    AT_ERROR("box_pool was built without CUDA");
#endif
  }
  const int64_t channels = grad_output.size(1);
  at::Tensor grad_features = at::zeros({batch, channels, height, width}, grad_output.options());
  AT_DISPATCH_FLOATING_TYPES(grad_output.type(), "box_pool_backward", [&] {
    spread(grad_output.data<scalar_t>(), rows_of(boxes), grad_output.numel(), channels, height,
           width, grad_features.data<scalar_t>());
  });
  return grad_features;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("forward", &box_pool_forward, "The mean of each channel over each box");
  m.def("backward", &box_pool_backward, "Its gradient with respect to the features");
}
