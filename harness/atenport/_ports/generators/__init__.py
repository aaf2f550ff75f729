"""Where an op's cases come from: kinds of fault, benchmarks, saved failures and shrinking."""
