"""Stored files that are too large or in another encoding, and the pruning of old results."""

import os

import pytest

from atenport._base.errors import UsageError
from atenport._base.files import new_result_file, read_json
from support import cli, write

TEXT = '{"format": "test/1",\n"name": "Größe"}'


def read(path):
    return read_json(path, {"test/1": dict})


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (TEXT.encode("utf-16"), "is encoded as UTF-16. Save it as UTF-8"),
        (TEXT.encode("utf-16-be"), "is encoded as UTF-16-BE"),
        (TEXT.encode("utf-32"), "is encoded as UTF-32"),
        (TEXT.encode("latin-1"), "is not encoded as UTF-8, on line 2"),
        (TEXT.encode()[:-4], "is cut short"),
        (bytes(100), "is cut short"),
    ],
)
def test_another_encoding_is_called_that(data, cause, tmp_path):
    (path := tmp_path / "r.json").write_bytes(data)
    with pytest.raises(UsageError, match=cause):
        read(path)
    path.write_text(TEXT, "utf-8-sig")
    assert read(path)["name"] == "Größe"


def test_a_file_of_gigabytes_is_refused_at_once(tmp_path):
    os.truncate(path := write(tmp_path / "r.json", TEXT), 100 << 30)
    assert "larger than 256 MiB" in cli("report", path, status=2)


def test_old_results_go_but_none_that_the_user_named(tmp_path, monkeypatch):
    monkeypatch.setenv("ATENPORT_CACHE", str(tmp_path))
    monkeypatch.setenv("ATENPORT_CACHE_SIZE", "30K")
    names = ["baseline.json", *(f"20200101-0000{n:02}-abcd.json" for n in range(30))]
    named, passed, *others = (write(tmp_path / "runs" / n, TEXT.ljust(1000)) for n in names)
    for age, path in enumerate((named, passed, *others)):
        os.utime(path, (age, age))
    read(passed)
    new_result_file()
    assert sorted(tmp_path.glob("runs/*.json")) == [passed, *others[-23:], named]
