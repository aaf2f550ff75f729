"""The mean of each channel of a feature map over each of several boxes."""

from torch.autograd import Function

from . import _C


class BoxPoolFunction(Function):
    @staticmethod
    def forward(ctx, features, boxes):
        ctx.save_for_backward(boxes)
        ctx.feature_shape = features.size()
        return _C.forward(features, boxes)

    @staticmethod
    def backward(ctx, grad_output):
        (boxes,) = ctx.saved_tensors
        batch, _, height, width = ctx.feature_shape
        return _C.backward(grad_output, boxes, batch, height, width), None


def box_pool(features, boxes):
    """features is N x C x H x W. Each row of boxes is (image, left, top, right, bottom), as int64,
    with right and bottom just outside the box. The result has one row of C means for each box."""
    return BoxPoolFunction.apply(features, boxes)
