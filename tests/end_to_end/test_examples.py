"""The public-data example, run against local files in the publisher's format."""

import csv
import re
import runpy
import shutil
from pathlib import Path

from qindex.sample import sample_calls

EXAMPLE = Path(__file__).parents[2] / "examples" / "banking77.py"


def test_the_example_downloads_once_and_scores_the_test_file(tmp_path, monkeypatch, capsys):
    source = tmp_path / "publisher"
    source.mkdir()
    for name, calls in {"train": sample_calls(200), "test": sample_calls(40, seed=1)}.items():
        with (source / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            rows = [(call.text.replace("\n", " "), call.label) for call in calls]
            csv.writer(file).writerows([("text", "category"), *rows])
    arguments = "--source", source.as_uri(), "--folder", str(tmp_path / "work")
    monkeypatch.setattr("sys.argv", [EXAMPLE.name, *arguments])

    runpy.run_path(str(EXAMPLE), run_name="__main__")
    printed = capsys.readouterr().out
    assert "Indexed 200 questions with 8 intents." in printed
    assert float(re.search(r"on 40 test questions: ([\d.]+)%", printed)[1]) > 50

    shutil.rmtree(source)
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert capsys.readouterr().out == printed
