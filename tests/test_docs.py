"""The examples in the README and the docs run, and print what they are shown to print."""

import csv
import re
import runpy
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import msgspec
import openpyxl
import pytest

import qindex
from qindex.sample import sample_calls, write_calls

ROOT = Path(__file__).parent.parent
PAGES = {
    page.name: page.read_text("utf-8") for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
}
# These need a scheduler at the page's address, or the public corpora.
ELSEWHERE = re.compile(r"tcp://|\$CORPORA")


def fenced(page, language):
    blocks = re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)
    return [block for block in blocks if not ELSEWHERE.search(block)]


def commands(page):
    """Those that stand alone in a code block, with no output shown."""
    lines = re.findall(r"^qindex .*", "".join(fenced(page, "sh")), re.MULTILINE)
    lines += re.findall(r"^    (qindex .*)", PAGES[page], re.MULTILINE)
    return [line for line in lines if not line.startswith("qindex serve")]  # it never ends


def sessions(page):
    """Each command after a prompt, and the lines that it is shown to print."""
    shown = re.findall(
        r"^    \$ qindex (.*)\n((?:(?:    (?!\$).*)?\n)*)", PAGES[page], re.MULTILINE
    )
    return [(shlex.split(command), output.splitlines()) for command, output in shown]


def assert_shows(printed, lines):
    text = " ".join((printed.err + printed.out).split())
    for line in lines:
        pattern = re.escape(" ".join(line.split())).replace("…", ".*")
        assert re.search(pattern, text), f"{line!r} is not in:\n{printed.err}{printed.out}"


@pytest.fixture(scope="module")
def props(tmp_path_factory):
    """The files that the examples name."""
    folder = tmp_path_factory.mktemp("props")
    calls = [
        replace(
            call,
            id=f"{number:04}",
            label=call.label.removeprefix("transportation "),
            metadata={"line": number % 9, "date": f"{2024 + number % 3}-03-05"},
        )
        for number, call in enumerate(sample_calls(200), 350)
    ]
    stored, new = calls[:160], calls[160:]
    files = {"calls": stored, "train": stored, "dev": new[:20], "test": new[20:]}
    for name in (*files, "monday", "new", "new-calls"):
        (folder / name).mkdir()
        write_calls(files.get(name, new), folder / name / "calls.jsonl")
        shutil.copy(folder / name / "calls.jsonl", folder / f"{name}.jsonl")
    labels, workbook = [("id", "label"), *((c.id, c.label) for c in stored)], openpyxl.Workbook()
    for row in labels:
        workbook.active.append(row)
    workbook.save(folder / "labels.xlsx")
    for name in ("labels.csv", "corrections.csv"):
        (folder / name).write_text("\n".join(map(",".join, labels)))
    (folder / "transit.toml").write_text(fenced("systems.md", "toml")[0])
    index = qindex.build(stored)
    index.save(folder / "calls.h5")
    results = index.query(new, spans=True)
    (folder / "themes.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(results))
    return folder


@pytest.fixture
def among_props(props, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(props, tmp_path / "props"))


@pytest.mark.parametrize(
    "command", [line for page in sorted(PAGES.keys() - {"cluster.md"}) for line in commands(page)]
)
def test_a_command_runs(among_props, run, command):
    _, *arguments = shlex.split(command, comments=True)
    if arguments[0] == "build":
        Path("calls.h5").unlink()
    run(*arguments)


def test_the_cluster_commands_run_in_turn(among_props, cli):
    Path("calls.h5").unlink()
    printed = [cli(*shlex.split(line, comments=True)[1:]).stdout for line in commands("cluster.md")]
    assert printed[1] == printed[2] != ""


@pytest.mark.parametrize(
    "page", ["README.md", "discover.md", "python.md", "systems.md", "upkeep.md"]
)
def test_python_examples_run(among_props, page):
    if page == "python.md":
        Path("calls.h5").unlink()
    names = {"qindex": qindex}
    exec("\n".join(fenced(page, "python")), names)
    assert len(names["index"]) > 100


def fill_in_all_but_two_rows(sheet):
    labels = {call.id: call.label for call in qindex.read("synthetic-test.jsonl")}
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    for row in rows[2:]:
        row[1] = labels[row[0]]
    with sheet.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def test_the_readme_shows_real_output(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    run("demo")
    [(arguments, lines)] = sessions("README.md")
    assert_shows(run(*arguments), lines)


def test_the_guide_shows_real_output(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    write_calls(sample_calls(3_000, seed=0), "synthetic-train.jsonl")  # as the demo writes them
    write_calls(sample_calls(600, seed=1), "synthetic-test.jsonl")
    for arguments, lines in sessions("guide.md"):
        if arguments[0] == "add":
            fill_in_all_but_two_rows(Path("review.csv"))
        assert_shows(run(*arguments), lines)


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    folder = ROOT if page == "README.md" else ROOT / "docs"
    targets = re.findall(r"\]\((?!https:)([^)#]+)", PAGES[page])
    assert [target for target in targets if not (folder / target).exists()] == []


def test_the_api_reference_is_current():
    render = runpy.run_path(str(ROOT / "docs" / "make_api.py"))["render"]
    assert PAGES["api.md"] == render(), "run: python docs/make_api.py"
