#pragma once

#include <c10/util/Exception.h>

// While it lives, torch does not warn this thread that a kernel replaces another.
class Quiet final : c10::WarningHandler {
  void process(const c10::Warning&) override {}

  c10::WarningUtils::WarningHandlerGuard guard_{this};
};
