"""What a row's cases covered, and what they might have and did not."""

from msgspec import Struct

from atenport._engine.cases.model import Case, View

LAYOUTS = ("contiguous", "permuted", "gapped", "offset", "expanded")
GRADIENTS, FAKE_KERNELS = "gradients", "fake kernels"


class Coverage(Struct, kw_only=True):
    """Each item is true once a result that has it was compared."""

    dtypes: dict[str, bool] = {}
    forms: dict[str, bool] = {}
    layouts: dict[str, bool] = {}
    checks: dict[str, bool] = {}
    largest: int = 0  # The most elements in one tensor.

    @property
    def facets(self) -> dict[str, dict[str, bool]]:
        return {
            "dtypes": self.dtypes,
            "forms": self.forms,
            "layouts": self.layouts,
            "": self.checks,
        }

    def add(self, case: Case, form: str) -> None:
        if form != "out" or len(case.dtypes) == 1:  # A cast alone does not cover a dtype.
            self.dtypes |= dict.fromkeys(case.dtypes & self.dtypes.keys(), True)
        if form in self.forms:
            self.forms[form] = True
        self.largest = max(self.largest, case.numel)
        if not all(self.layouts.values()):
            shown = set(map(_layout_of, case.tensors.values()))
            self.layouts |= dict.fromkeys(shown & self.layouts.keys(), True)
        if case.backward:
            self.checks[GRADIENTS] = True
        if case.fake:
            self.checks[FAKE_KERNELS] = True

    def join(self, other: "Coverage") -> None:
        self.largest = max(self.largest, other.largest)
        for ours, theirs in zip(self.facets.values(), other.facets.values(), strict=True):
            ours |= {item: covered or ours.get(item, False) for item, covered in theirs.items()}


def _layout_of(view: View) -> str:
    if view.is_expanded:
        return "expanded"
    if view.is_contiguous:
        return "offset" if view.offset else "contiguous"
    return "permuted" if view.is_dense else "gapped"
