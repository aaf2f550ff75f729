"""The ways in which a call can go wrong. Manifests and result files use these names."""

from typing import Literal

Symptom = Literal[
    "wrong-values",
    "wrong-gradient",
    "wrong-fake",
    "unstable",
    "wrong-dtype",
    "wrong-shape",
    "refuses",
    "accepts",
    "out-of-bounds",
    "changes-input",
    "writes-then-refuses",
    "not-in-place",
    "returns-input",
    "reuses-result",
    "stale-version",
    "other-strides",
    "other-error",
    "crash",
    "hang",
    "flood",
    "sanitizer",
]

DESCRIPTIONS: dict[Symptom, str] = {
    "wrong-values": "gives wrong values",
    "wrong-gradient": "gives a wrong gradient",
    "wrong-fake": "has a wrong fake kernel",
    "unstable": "varies from run to run by more than rounding",
    "wrong-dtype": "gives the wrong dtype",
    "wrong-shape": "gives the wrong shape",
    "refuses": "refuses a valid call",
    "accepts": "accepts a call that should be refused",
    "out-of-bounds": "writes out of bounds",
    "changes-input": "changes an input",
    "writes-then-refuses": "writes its output and then raises",
    "not-in-place": "does not write and return the tensor it was given",
    "returns-input": "returns memory that belongs to an input",
    "reuses-result": "returns the same memory from two calls",
    "stale-version": "writes without bumping the version counter",
    "other-strides": "lays its result out differently",
    "other-error": "raises a different error",
    "crash": "crashes",
    "hang": "hangs",
    "flood": "floods its output",
    "sanitizer": "fails under compute-sanitizer",
}

# After one of these the worker is gone.
FATAL: frozenset[Symptom] = frozenset({"crash", "hang", "flood", "sanitizer"})
