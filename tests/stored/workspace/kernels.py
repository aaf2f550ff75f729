import torch


def scale(self, factor=2):
    if torch.result_type(self, factor) != torch.float32:
        raise TypeError("scale computes in float32")
    return self * factor


def skips_a_far_element(self, factor=2):
    result = scale(self, factor)
    if self.dim() == 1 and len(self) > 1000:
        result[1000] = self[1000]
    return result
