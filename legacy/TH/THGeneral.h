// Linkage, token pasting, errors and heap memory.
#pragma once

// Old extensions lean on TH for these standard headers.
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __cplusplus
#define TH_EXTERNC extern "C"
// Around templates, since some old code includes TH inside extern "C".
#define TH_BEGIN_CPP extern "C++" {
#define TH_END_CPP }
#else
#define TH_EXTERNC extern
#define TH_BEGIN_CPP
#define TH_END_CPP
#endif
#define TH_API TH_EXTERNC
#define TH_UNUSED __attribute__((unused))

// Lua counted from 1.
#define TH_INDEX_BASE 0

// Two levels, so that `Real` is expanded before it is pasted.
#define TH_CONCAT_2(a, b) TH_CONCAT_2_EXPAND(a, b)
#define TH_CONCAT_2_EXPAND(a, b) a##b
#define TH_CONCAT_3(a, b, c) TH_CONCAT_3_EXPAND(a, b, c)
#define TH_CONCAT_3_EXPAND(a, b, c) a##b##c
#define TH_CONCAT_4(a, b, c, d) TH_CONCAT_4_EXPAND(a, b, c, d)
#define TH_CONCAT_4_EXPAND(a, b, c, d) a##b##c##d
#define TH_CONCAT_STRING_2(a, b) TH_CONCAT_STRING_4(a, b, , )
#define TH_CONCAT_STRING_3(a, b, c) TH_CONCAT_STRING_4(a, b, c, )
#define TH_CONCAT_STRING_4(a, b, c, d) TH_CONCAT_STRING_4_EXPAND(a, b, c, d)
#define TH_CONCAT_STRING_4_EXPAND(a, b, c, d) #a #b #c #d

#define THMin(a, b) ((a) < (b) ? (a) : (b))
#define THMax(a, b) ((a) > (b) ? (a) : (b))

// The bits of an IEEE binary16. Only THC computes with it.
typedef struct THHalf {
  uint16_t x;
} THHalf;

// A handler leaves by throwing (build C with -fexceptions) or by longjmp. The runtime checks its
// arguments before it allocates, so neither way leaks. Callers of THError assume that it does not
// return: with no handler, or one that returns, all that is left is to print and abort.
typedef void (*THErrorHandlerFunction)(const char* message, void* data);
typedef void (*THArgErrorHandlerFunction)(int argNumber, const char* message, void* data);

// The default handlers serve every thread that has not set its own. NULL unsets a handler. With no
// argument handler, a failed THArgCheck goes to the error handler.
TH_API void THSetDefaultErrorHandler(THErrorHandlerFunction handler, void* data);
TH_API void THSetErrorHandler(THErrorHandlerFunction handler, void* data);
TH_API void THSetDefaultArgErrorHandler(THArgErrorHandlerFunction handler, void* data);
TH_API void THSetArgErrorHandler(THArgErrorHandlerFunction handler, void* data);

TH_API void THError(const char* format, ...) __attribute__((noreturn, format(printf, 1, 2)));
TH_API void THArgError(int argNumber, const char* format, ...)
    __attribute__((noreturn, format(printf, 2, 3)));

#define THArgCheck(condition, argNumber, ...) \
  ((condition) ? (void)0 : THArgError(argNumber, __VA_ARGS__))
#define THAssert(condition) \
  ((condition) ? (void)0    \
               : THError("assertion `%s` failed at %s:%d", #condition, __FILE__, __LINE__))
#define THAssertMsg(condition, ...) ((condition) ? (void)0 : THError(__VA_ARGS__))

// These raise when memory runs out, and give NULL only for zero bytes.
TH_API void* THAlloc(ptrdiff_t bytes);
TH_API void* THRealloc(void* pointer, ptrdiff_t bytes);
TH_API void THFree(void* pointer);
