// Makes THError throw. C sources are built with -fexceptions, so it unwinds through them.
#include <c10/util/Exception.h>

#include "TH/THGeneral.h"

// It runs before the extension's own initialisers, which may raise.
__attribute__((constructor(101))) static void installHandler() {
  THSetDefaultErrorHandler([](const char* message, void*) { TORCH_CHECK(false, message); },
                           nullptr);
}
