#include "THGeneral.h"

#include <stdarg.h>

enum { MESSAGE_BYTES = 1024, CACHE_LINE_BYTES = 64, ALIGN_FROM_BYTES = 4096 };

typedef struct {
  THErrorHandlerFunction call;
  void* data;
} ErrorHandler;

typedef struct {
  THArgErrorHandlerFunction call;
  void* data;
} ArgErrorHandler;

static ErrorHandler defaultOnError;
static ArgErrorHandler defaultOnArgError;
static _Thread_local ErrorHandler threadOnError;
static _Thread_local ArgErrorHandler threadOnArgError;

void THSetDefaultErrorHandler(THErrorHandlerFunction handler, void* data) {
  defaultOnError = (ErrorHandler){handler, data};
}

void THSetErrorHandler(THErrorHandlerFunction handler, void* data) {
  threadOnError = (ErrorHandler){handler, data};
}

void THSetDefaultArgErrorHandler(THArgErrorHandlerFunction handler, void* data) {
  defaultOnArgError = (ArgErrorHandler){handler, data};
}

void THSetArgErrorHandler(THArgErrorHandlerFunction handler, void* data) {
  threadOnArgError = (ArgErrorHandler){handler, data};
}

void THError(const char* format, ...) {
  char message[MESSAGE_BYTES];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);

  const ErrorHandler handler = threadOnError.call ? threadOnError : defaultOnError;
  if (handler.call) handler.call(message, handler.data);
  fprintf(stderr, "unhandled TH error: %s\n", message);
  abort();
}

void THArgError(int argNumber, const char* format, ...) {
  char message[MESSAGE_BYTES];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);

  const ArgErrorHandler handler = threadOnArgError.call ? threadOnArgError : defaultOnArgError;
  if (handler.call) handler.call(argNumber, message, handler.data);
  THError("invalid argument %d: %s", argNumber, message);
}

void* THAlloc(ptrdiff_t bytes) {
  if (bytes < ALIGN_FROM_BYTES) return THRealloc(NULL, bytes);
  void* pointer;
  if (posix_memalign(&pointer, CACHE_LINE_BYTES, bytes) != 0) {
    THError("out of memory: cannot allocate %td bytes", bytes);
  }
  return pointer;
}

void* THRealloc(void* pointer, ptrdiff_t bytes) {
  THArgCheck(bytes >= 0, 2, "cannot allocate %td bytes", bytes);
  if (bytes == 0) {
    free(pointer);
    return NULL;
  }
  void* moved = realloc(pointer, bytes);
  if (!moved) THError("out of memory: cannot allocate %td bytes", bytes);
  return moved;
}

void THFree(void* pointer) {
  free(pointer);
}
