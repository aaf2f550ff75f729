// A test changes each 2 to a 2.0. It uses Python's own API, which compiles in a moment.

#include <Python.h>
#include <c10/macros/Export.h>

#define DISPATCH(...) __VA_ARGS__()
#define FACTOR 2

static double in_a_branch(double x) {
  if (x < 0) {
    return 2 * x;
  }
  return x;
}

static double on_one_line(double x) {
  if (x < 0) x *= 2;
  return x;
}

static double in_a_macro(double x) {
  return DISPATCH([&] {
    if (x < 0) {
      return 2 * x;
    }
    return x;
  });
}

static double through_a_macro(double x) {
  return FACTOR * x;
}

template <typename T>
static T never_instantiated(T x) {
  return 2 * x;
}

static double unchanged_and_unrun(double x) {
  return x;  // Only this comment holds a 2
}

static double all_run(double x) {
  if (x < 0) {
    throw 2;
  }
#ifdef WITH_CUDA
  x *= 2;
#else
  x *= 2;
#endif
  return DISPATCH([&] {
    const double y = 2 * x;
    return y;
  });
}

static PyObject* called(PyObject*, PyObject* number) {
  const double x = PyFloat_AsDouble(number);
  const double y = x < 0 ? through_a_macro(x) + unchanged_and_unrun(x) : all_run(x);
  return PyFloat_FromDouble(in_a_branch(x) + on_one_line(x) + in_a_macro(x) + y);
}

static PyObject* uncalled(PyObject*, PyObject*) {
  return PyFloat_FromDouble(2);
}

static PyMethodDef methods[] = {{"called", called, METH_O}, {"uncalled", uncalled, METH_O}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_C", nullptr, -1, methods};

PyMODINIT_FUNC PyInit__C() {
  return PyModule_Create(&module);
}
