"""The shared input options and the dry run's report, through a small command."""

import pytest
import typer
from qindex.cli.inputs import Columns, Encoding, Labels, SkipBad, column_names, reading
from qindex.cli.views.survey import show_survey
from typer.testing import CliRunner

from qindex.errors import UsageError

app = typer.Typer()


@app.command()
def dry_run(
    path: str,
    labels: Labels = None,
    columns: Columns = None,
    encoding: Encoding = None,
    skip_bad: SkipBad = False,
) -> None:
    options = {"labels": labels, "columns": columns, "encoding": encoding, "skip_bad": skip_bad}
    with reading([path], **options) as calls:
        show_survey(calls)


def test_the_report_shows_what_was_recognised_and_each_problem(write):
    write("a.csv", "id,why,text\n1,Lost bag,[/noise] hi\n1,lost_bag,[/noise] HI\n2,fare,\n")
    result = CliRunner().invoke(app, ["a.csv", "--column", "label=why"])
    report = " ".join(result.stdout.split())
    assert result.exit_code == 0
    for part in (
        "3 CSV",
        "label = why",
        "[/noise] hi",
        "Themes: 3",
        "Empty calls: 1 a.csv row 4",
        "'1' at a.csv row 2 and a.csv row 3",
        "under another theme: 1 a.csv row 3 repeats a.csv row 2",
        "'Lost bag', 'lost_bag'",
    ):
        assert part in report


def test_skips_and_join_counts_go_to_standard_error_and_exit_3(write):
    write("a.csv", "id,text\n1,hi\n2\n3,ho\n")
    write("labels.csv", "id,label\n1,a\n9,b\n")
    result = CliRunner().invoke(app, ["a.csv", "--labels", "labels.csv", "--skip-bad"])
    assert result.exit_code == 3
    assert "Skipped a.csv row 3" in result.stderr
    assert "Calls that the table does not label: 1 (3)" in result.stderr
    assert "Labels that match no call: 1 (9)" in result.stderr


def test_a_column_option_needs_a_role():
    with pytest.raises(UsageError, match="ROLE=NAME"):
        column_names(["body"])


def test_the_report_names_encodings_and_masks_its_example(write):
    write("a.txt", "Ma carte 5500005555555559 a été volée à la gare".encode("cp1252"))
    report = " ".join(CliRunner().invoke(app, ["a.txt"]).stdout.split())
    assert "Files that are not UTF-8 a.txt Windows-1252" in report
    assert "a été volée" in report
    assert "5559" not in report


def test_messages_name_flags(write):
    write("a.csv", "speaker,text\na,hi\nb,ho\n")
    assert "pass --column id=NAME" in CliRunner().invoke(app, ["a.csv"]).stderr
