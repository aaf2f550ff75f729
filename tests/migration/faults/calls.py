import re
from pathlib import Path

import torch


def generate(device):
    x = torch.arange(1, 13).reshape(3, 4) / 7
    outputs = {"resizes": torch.empty(0), "writes_nothing": 2 * x}
    inputs = {"refuses_what_it_got": x.t().contiguous().t()}
    for name in re.findall(r"(\w+)\(", Path(__file__).with_name("faults.h").read_text()):
        if name != "never_called":
            yield name, (inputs.get(name, x), outputs.get(name, torch.zeros(3, 4)))
