"""Takes an extension from pybind11 and ATen to torch's stable ABI."""
