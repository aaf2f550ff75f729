inline __attribute__((always_inline)) int twice(int n) {
  return 20 * n;
}

int apart(void) {
  return twice(1);
}
