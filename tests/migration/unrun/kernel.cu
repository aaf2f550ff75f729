__global__ void twice(float* x) {
  *x *= 2;
}
