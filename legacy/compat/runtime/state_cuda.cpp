// What torch exported to extensions, and what at::Context used to say about the current device.
#include "atenport/prelude.h"
#include "binding/THCState.h"

// For `extern THCState* state`. Some extensions define their own.
__attribute__((weak)) THCState* state = &THCState_ofTorch;

THCState* atenport_thc_state() {
  return &THCState_ofTorch;
}

cudaStream_t atenport_current_stream() {
  return THCState_getCurrentStream(&THCState_ofTorch);
}

cudaDeviceProp* atenport_device_properties() {
  return THCState_getCurrentDeviceProperties(&THCState_ofTorch);
}
