// TH's random numbers, and its tensor functions beyond those of TH/THTensorMath.h.
#pragma once

typedef struct THGenerator THGenerator;

TH_API THGenerator* THGenerator_new(void);
TH_API void THGenerator_free(THGenerator* generator);
TH_API uint64_t THRandom_seed(THGenerator* generator);
TH_API void THRandom_manualSeed(THGenerator* generator, uint64_t seed);
TH_API uint64_t THRandom_random(THGenerator* generator);
TH_API double THRandom_uniform(THGenerator* generator, double lowest, double highest);
TH_API double THRandom_normal(THGenerator* generator, double mean, double deviation);
TH_API int THRandom_bernoulli(THGenerator* generator, double chance);

// `op` is TH's name. The tensors and the numbers are each in the order of TH's parameters. A CUDA
// tensor is given no generator, and takes torch's.
TH_API void THOperand_more(const char* op, const THOperand* tensors, const THNumber* numbers,
                           THGenerator* generator);

#define TH_MORE_IS_CUDA 0
#define TH_GENERIC_FILE "atenport/more_functions.h"
#include "../../../TH/THGenerateAllTypes.h"
#undef TH_MORE_IS_CUDA
