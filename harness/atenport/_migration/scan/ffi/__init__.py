"""Turns a torch.utils.ffi extension into a C++ one."""
