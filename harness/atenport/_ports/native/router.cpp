// Makes torch.ops.atenport.OP call the implementation that the manifest picks for the arguments'
// device. As a composite it needs no autograd or fake kernel of its own.
#include <ATen/core/dispatch/Dispatcher.h>
#include <dlfcn.h>
#include <torch/library.h>

#include <algorithm>

#include "quiet.h"

namespace {

bool is_on_gpu(const c10::IValue& value) {
  if (!value.isTensorList()) return value.isTensor() && value.toTensor().device().is_cuda();
  return std::any_of(value.toListRef().begin(), value.toListRef().end(), is_on_gpu);
}

class Router final : public c10::OperatorKernel {
 public:
  Router(c10::OperatorHandle cpu, c10::OperatorHandle cuda) : cpu_(cpu), cuda_(cuda) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, torch::jit::Stack* stack) {
    for (const c10::IValue& value : torch::jit::last(*stack, op.schema().arguments().size())) {
      if (is_on_gpu(value)) return cuda_.callBoxed(stack);
    }
    cpu_.callBoxed(stack);
  }

 private:
  c10::OperatorHandle cpu_, cuda_;
};

}  // namespace

extern "C" C10_EXPORT void atenport_route(const char* name, const char* overload, const char* cpu,
                                          const char* cuda) {
  static auto* library =
      new torch::Library(torch::Library::IMPL, "atenport",
                         c10::DispatchKey::CompositeImplicitAutograd, __FILE__, __LINE__);
  auto& dispatcher = c10::Dispatcher::singleton();
  auto router = std::make_unique<Router>(dispatcher.findSchemaOrThrow(cpu, overload),
                                         dispatcher.findSchemaOrThrow(cuda, overload));
  library->impl(name, torch::CppFunction::makeFromBoxedFunctor(std::move(router)));
}

// Loads a library whose kernels replace those of an earlier one. Returns the error, or null.
extern "C" C10_EXPORT const char* atenport_load_over(const char* path) {
  const Quiet quiet;
  return dlopen(path, RTLD_NOW) ? nullptr : dlerror();
}
