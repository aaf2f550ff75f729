"""Shifts each row of a matrix by its own number of columns, repeating the edges, and scales it."""

from torch.autograd import Function

from ._ext import shift


class RowShiftFunction(Function):
    def __init__(self, scale):
        self.scale = scale

    def forward(self, input, shifts):
        self.save_for_backward(shifts)
        output = input.new(input.size())
        if input.is_cuda:
            shift.row_shift_forward_cuda(
                input.contiguous(), shifts.contiguous(), self.scale, output
            )
        else:
            shift.row_shift_forward(input, shifts, self.scale, output)
        return output

    def backward(self, grad_output):
        (shifts,) = self.saved_tensors
        grad_input = grad_output.new(grad_output.size()).zero_()
        if grad_output.is_cuda:
            grad_output, shifts = grad_output.contiguous(), shifts.contiguous()
            shift.row_shift_backward_cuda(grad_output, shifts, self.scale, grad_input)
        else:
            shift.row_shift_backward(grad_output, shifts, self.scale, grad_input)
        return grad_input, None


def row_shift(input, shifts, scale=1.0):
    """input is a float32 matrix, and shifts has one int32 for each of its rows."""
    return RowShiftFunction(scale)(input, shifts)
