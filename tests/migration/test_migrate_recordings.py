"""The archive format, and the comparison with a stored answer."""

import json
import math
import pickle
import zipfile
from types import ModuleType, SimpleNamespace

import pytest
import torch

from atenport._base.errors import UsageError
from atenport._engine.problems import NotRun
from atenport._engine.recordings import answers
from atenport._engine.recordings.header import FORMAT, read_calls
from atenport._engine.recordings.portable import Answer, Archive, Outputs, Unstorable, observe, pack
from atenport._migration import parties
from atenport._migration.recorder import Recorder
from support import write


def stored(tmp_path, values, **header):
    (path := tmp_path / "call.zip").write_bytes(pack(header, values))
    return Archive(path)


def loaded(archive, variant=None):
    return archive.values(archive.tensors(variant))


def test_plain_values_come_back_as_they_were(tmp_path):
    values = {
        "numbers": [1, 2**70, True, None, 0.1, -0.0, math.inf, math.nan],
        "nested": ((1, [2]), {"tensor": "text"}, torch.Size([2, 3]), torch.half),
    }
    assert repr(loaded(stored(tmp_path, values))) == repr(values)


@pytest.mark.parametrize("dtype", [torch.bool, torch.int16, torch.bfloat16, torch.complex128])
def test_tensors_keep_their_values_and_strides(tmp_path, dtype):
    whole = torch.arange(240).reshape(2, 3, 4, 10).to(dtype)
    views = [
        whole[1, 1:, ::2, 3:].mT,
        whole[0, 0, 0, 5],
        whole[0, 0, 0, :3].expand(2, 3),
        whole[:0],
    ]
    for view in views:
        back = loaded(stored(tmp_path, {"x": view}))["x"]
        assert torch.equal(back, view)
        assert (back.dtype, back.stride()) == (dtype, view.stride())


def test_overlap_is_kept_and_the_rest_of_a_storage_is_not(tmp_path):
    whole = torch.arange(1e6)
    first = whole[1000:1008]
    archive = stored(tmp_path, {"a": first, "same": first, "b": whole[1004:1012], "c": whole[-4:]})
    values = loaded(archive)
    values["a"].zero_()
    assert values["same"] is values["a"]
    assert values["b"].tolist() == [0, 0, 0, 0, 1008, 1009, 1010, 1011]
    assert loaded(archive)["a"][0] == 1000
    assert (tmp_path / "call.zip").stat().st_size < 4000


def test_a_variant_moves_a_tensor_and_keeps_its_values(tmp_path):
    x = torch.randn(3, 4)
    back = loaded(stored(tmp_path, {"x": x}), {"layouts": [(0, (1, 6), 5)]})["x"]
    assert torch.equal(back, x)
    assert (back.stride(), back.storage_offset()) == ((1, 6), 5)


@pytest.mark.parametrize("value", [object(), print, torch.eye(2).to_sparse(), {1: 2}])
def test_what_would_need_code_to_load_is_not_stored(value):
    with pytest.raises(Unstorable, match="boxes"):
        pack({}, {"boxes": value})


def test_a_view_beyond_its_bytes_is_refused(tmp_path):
    archive = stored(tmp_path, {"x": torch.ones(4)})
    archive.header["tensors"][0]["strides"] = [1000]
    with pytest.raises(ValueError, match="does not fit"):
        archive.tensors()


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (json.dumps({"format": "atenport-call/2"}), "has format atenport-call/2"),
        (json.dumps({"format": FORMAT}), "damaged: Object missing"),
        (pickle.dumps({"format": FORMAT}), "damaged"),
        (None, "damaged"),
    ],
)
def test_a_bad_recording_is_named(tmp_path, header, message):
    (path := tmp_path / "bad.zip").write_bytes(b"PK")
    if header:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("header.json", header)
    with pytest.raises(UsageError, match=f"bad.zip.*{message}"):
        read_calls(tmp_path)


def test_a_module_is_rebuilt_and_differentiated(tmp_path):
    layer, x = torch.nn.Linear(3, 2), torch.randn(4, 3, requires_grad=True)
    call = stored(
        tmp_path,
        {"argument 0": x, "in": 3, "out": 2, "state": dict(layer.state_dict(keep_vars=True))},
        device="cpu",
        arguments={"positional": ["argument 0"], "keywords": {}},
        instance={"constructor": {"positional": ["in", "out"], "keywords": {}}, "training": True},
    )
    outputs = observe(call, torch.nn.Linear, {"gradients": ["argument 0"]})
    assert torch.equal(outputs.values["result"], layer(x))
    for name in ("argument 0", "weight", "bias"):
        assert outputs.values[f"the gradient of {name}"].any()
    assert outputs.changed == []


def test_an_argument_that_needs_a_gradient_may_be_changed_in_place(tmp_path):
    x = torch.ones(2, 3).t().requires_grad_()
    arguments = {"positional": ["argument 0"], "keywords": {}}
    call = stored(tmp_path, {"argument 0": x}, arguments=arguments, instance=None)
    doubled, tripled = (
        observe(call, lambda x, n=n: x.mul_(n), {"gradients": ["argument 0"]}) for n in (2, 3)
    )
    assert doubled.changed == ["argument 0"]
    assert doubled.values["result"].stride() == (1, 3)
    gradient = "the gradient of argument 0"
    assert torch.equal(doubled.values[gradient] * 1.5, tripled.values[gradient])


def differences(tmp_path, runs, found):
    spread = answers.Spread(Outputs({"result": runs[0]}, []), [])
    for run in runs:
        spread.add(Outputs({"result": run}, []))
    (path := tmp_path / "answer.zip").write_bytes(spread.answer(64, {})[0])
    return list(Answer(path).differences(Outputs({"result": found}, [])))


T = torch.tensor


@pytest.mark.parametrize(
    ("expected", "found", "agree"),
    [
        (T([1e-9, 2e-9]), T([0.0, 0.0]), False),
        (T([1e10, 1.0, 1.0]), T([1e10, 1.0, 1.001]), False),
        (T([1e10, 1e10, 1.0]), T([1e10, 1e10, 1.001]), False),
        (T([1.0, 2.0, 1e-8]), T([1.0, 2.0, -1e-7]), True),
        (T([0.0, 0.0]), T([0.0, 1e-30]), False),
        (T([math.nan, math.inf]), T([math.nan, math.inf]), True),
        (T([math.nan, 1.0]), T([1.0, 1.0]), False),
        (T([math.inf, 1.0]), T([-math.inf, 1.0]), False),
        (T([2**60]), T([2**60 + 1]), False),
        (T([True]), T([False]), False),
        (T([1.0]).half(), T([1.001]).half(), True),
        (T([1.0]).half(), T([1.01]).half(), False),
        (T([1.0]).double(), T([1.0]).double() + 1e-9, False),
        (T([1j]), T([-1j]), False),
        (T([1.0]), T([1.0]).double(), False),
        (T([1.0]), T([[1.0]]), False),
        (T([]), T([]), True),
        (T([1.0]), None, False),
        (0.1, 0.1 + 1e-9, True),
        (0.1, 0.2, False),
    ],
)
def test_the_tolerance_follows_the_size_of_the_values(tmp_path, expected, found, agree):
    assert (differences(tmp_path, [expected], found) == []) == agree


def test_a_race_in_one_element_does_not_excuse_the_rest(tmp_path):
    runs = [T([1.0, 1.0, 1.0, 1.0]), T([500.0, 1.0, 1.0, 1.0])]
    assert not differences(tmp_path, runs, T([-7.0, 1.0, 1.0, 1.0]))
    assert differences(tmp_path, runs, T([1.0, 1.0, 1.01, 1.01]))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("noise", [0.01, 0.03, 0.06, 0.24])
def test_no_noise_lets_an_answer_be_a_fifth_off(tmp_path, dtype, noise):
    right = torch.linspace(1, 9, 50).to(dtype)
    noisy, wrong = right.clone(), right.clone()
    noisy[-1] *= 1 + noise
    wrong[:5] *= 0.8
    assert differences(tmp_path, [right, noisy], wrong)
    assert not differences(tmp_path, [right, noisy], noisy)


def test_the_noise_of_a_large_element_does_not_excuse_a_small_one(tmp_path):
    runs = [T([1e3, 1.0, 2.0, 3.0]), T([1e3 + 0.1, 1.0, 2.0, 3.0])]
    assert not differences(tmp_path, runs, T([1e3 - 0.2, 1.0, 2.0, 3.0]))
    assert differences(tmp_path, runs, T([1e3, 1.01, 2.0, 3.0]))


def test_a_sentinel_does_not_make_a_race_pass_for_noise(tmp_path):
    runs = [T([1e10, 1.0, 1.0, 1.0]), T([1e10, 500.0, 1.0, 1.0])]
    assert differences(tmp_path, runs, T([1e10, 1.0, 900.0, 900.0]))


@pytest.mark.parametrize("folder", ["..", "."])
def test_a_recording_imports_nothing_from_outside_the_tree(tmp_path, folder):
    inside = write(tmp_path / "tree/inside.py", "")
    write(tmp_path / "outside.py", "raise SystemExit('it ran')")
    header = {"kind": "python", "folder": folder, "name": "f"}
    header["module"] = f"outside.{inside.with_suffix('')}"
    with pytest.raises(NotRun, match="it has no module"):
        parties._find(SimpleNamespace(root=inside.parent), {}, header)


def test_a_tree_that_is_imported_as_a_package_is_not_passed_over_in_silence(tmp_path, capsys):
    module = ModuleType(f"{tmp_path.name}.wrappers")
    module.__file__ = str(write(tmp_path / "wrappers.py", ""))
    job = SimpleNamespace(roots=[tmp_path], build=SimpleNamespace(root=tmp_path), marks=tmp_path)
    Recorder(job)._wrap_module(module)
    assert f"the Python of {tmp_path.name} is not recorded" in capsys.readouterr().err
