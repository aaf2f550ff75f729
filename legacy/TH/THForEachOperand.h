// Lets each apply macro be written once for one, two or three tensors:
// TH_EACH(STEP, (float, a, int, b)) is STEP(float, a) STEP(int, b).
#pragma once

#define TH_EACH(STEP, OPERANDS) TH_EACH_OF(STEP, TH_UNPACK OPERANDS)
#define TH_FIRST(OPERANDS) TH_FIRST_OF OPERANDS

#define TH_UNPACK(...) __VA_ARGS__
#define TH_FIRST_OF(TYPE, ...) TH_HEAD(__VA_ARGS__, )
#define TH_HEAD(A, ...) A
#define TH_SEVENTH(A, B, C, D, E, F, G, ...) G
#define TH_EACH_OF(STEP, ...) \
  TH_SEVENTH(__VA_ARGS__, TH_EACH_3, , TH_EACH_2, , TH_EACH_1, )(STEP, __VA_ARGS__)
#define TH_EACH_1(STEP, TYPE, A) STEP(TYPE, A)
#define TH_EACH_2(STEP, TYPE, A, ...) STEP(TYPE, A) TH_EACH_1(STEP, __VA_ARGS__)
#define TH_EACH_3(STEP, TYPE, A, ...) STEP(TYPE, A) TH_EACH_2(STEP, __VA_ARGS__)
