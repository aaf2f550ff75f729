// TH ran on x86, where an integer division with no result kills the process. Other CPUs return
// some number instead, so there the legacy ops raise the signal themselves, and die as TH did.
#pragma once

#if defined(__x86_64__)
#define TH_TRAP_DIVISION(a, b) ((void)0)
#else
#include <signal.h>
#include <stdint.h>

// Narrower types are divided as int, which holds their least value over -1.
#define TH_QUOTIENT_OVERFLOWS(a, b) \
  ((b) == -1 && (a) == (sizeof(real) == 8 ? INT64_MIN : INT32_MIN))
#define TH_TRAP_DIVISION(a, b) \
  ((void)((real)0.5 == 0 && ((b) == 0 || TH_QUOTIENT_OVERFLOWS(a, b)) && raise(SIGFPE)))
#endif
