"""A right op that exists only once this module has been imported."""

import torch

library = torch.library.Library("gallery", "FRAGMENT")
library.define("mul(Tensor a, Tensor b) -> Tensor")
library.impl("mul", torch.mul, "CompositeExplicitAutograd")
