# This project's own names. A tour explains each in the first step that shows it.
format: 1
helpers:
  TH_TENSOR_APPLY3_OMP: runs a statement on each element of three tensors, in any layout, on threads
  THNN_: pastes a layer's name together with the element type's, as THTensor_ does
  as_th: holds TH's rules for types and results, for the steps that keep TH's behaviour
  ATENPORT_LIBRARY: is TORCH_LIBRARY_FRAGMENT, in the namespace that atenport gives this step
  implement: registers one overload for every device, with its derivatives if it has any
  Forms: makes the functional, in-place and out= forms from one function that takes out first
  Kernel: holds one function for each device, as ATen's DispatchStub does
  ATENPORT_KERNEL: fills one device's place in a Kernel, as REGISTER_DISPATCH does
  TORCH_EXTENSION_NAME: is the namespace of the ops. torch's own build defines it, and so does atenport
  Lines: is a tensor as a kernel's argument, which numbers its 1-D lines along one dim
  check_device: raises unless a tensor is on the given device
  contiguous_output: gives a fresh contiguous result, or else out, checked and resized
  safe_from: gives an input, or a copy of it if writing the output could change it
  pointwise: promotes and broadcasts the inputs, makes the result, and calls the device's kernel
  Layout: is the sizes, strides and addresses of a call's operands, with no tensor
  Gradients: lists a formula for each input, and what that formula needs saved
  loop: runs a lambda on each element, by whichever loop suits the layout
  for_each_launch: splits a call into parts that 32-bit indices can count
  launch: starts a kernel on the current stream, and checks for an error
