"""The description of the file is true."""

import re
from pathlib import Path

import pytest
from support.indexes import call

import qindex
from qindex.store import schema

PAGE = Path(__file__).parents[2] / "docs" / "file-format.md"


def test_its_example_reads_a_quaternion_with_h5py_alone(tmp_path, monkeypatch):
    calls = [call("0411", "my card"), call("0412", "bag lost my bag on the night bus")]
    qindex.build(calls).save(tmp_path / "calls.h5")
    monkeypatch.chdir(tmp_path)
    [example], names = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL), {}
    exec(example, names)
    # "bag" is in quarters 0 and 1, so its symmetric counts are 2, 1, 0, 1.
    assert names["unit"] * names["norm"] == pytest.approx([2, 1, 0, 1])
    assert names["norm"] == pytest.approx(6**0.5)


def test_it_names_every_dataset():
    stored = {
        path for codec in (*schema.SHARD, *schema.ROOT, *schema.WEIGHTS) for path in codec.paths()
    }
    named = {
        f"{group.strip('` /')}/{name}".lstrip("/")
        for group, names in re.findall(r"^\|([^|]*)\|([^|]*)\|", PAGE.read_text("utf-8"), re.M)
        for name in re.findall("`(.*?)`", names)
    }
    assert sorted(stored - named) == []
