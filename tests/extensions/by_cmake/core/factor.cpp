#include "factor.h"

double factor() {
  return 2 + OFFSET;
}
