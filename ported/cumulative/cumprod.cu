#include "scan.cuh"

namespace atenport::cuda {

ATENPORT_KERNEL(cumprod_kernel, cuda, scan<Product>);

}  // namespace atenport::cuda
