#include "scan.cuh"

namespace atenport::cuda {

ATENPORT_KERNEL(cumsum_kernel, cuda, scan<Sum>);

}  // namespace atenport::cuda
