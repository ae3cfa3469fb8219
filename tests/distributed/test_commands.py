"""The commands on a sharded index, each in a process of its own."""

import json
import subprocess
import sys

import msgspec

import qindex
from qindex.sample import sample_calls, write_calls
from qindex.store.folder import folder_of


def test_build_on_local_workers_then_query_on_a_cluster(cli, calls_file, cluster, single, tmp_path):
    path, on_cluster = tmp_path / "appels-é.h5", ("--cluster", cluster.scheduler.address)
    built = cli("build", calls_file, "-o", path, "--cluster", "local")
    assert built.stdout == ""
    first_words = [line.split()[0] for line in built.stderr.splitlines()]
    assert first_words == ["Wrote", "Masked", "Calls"]  # and no log

    test = list(sample_calls(5, seed=1))
    write_calls(test, tmp_path / "test.jsonl")
    asked = "query", path.name, "test.jsonl", "--format", "jsonl", "--search", "exact"
    expected = [msgspec.json.encode(each).decode() for each in single.query(test, search="exact")]
    assert cli(*asked, *on_cluster, cwd=tmp_path).stdout.splitlines() == expected

    evaluated = cli("evaluate", path, tmp_path / "test.jsonl", "--json", *on_cluster)
    assert json.loads(evaluated.stdout)["indexed_calls"] == len(single)
    with (tmp_path / "test.jsonl").open("a") as file:
        file.write("{oops\n")
    added = cli("add", path.name, "test.jsonl", "--skip-bad", *on_cluster, cwd=tmp_path, code=3)
    assert "line 6" in added.stderr
    cli("remove", path, "--id", test[0].id)
    assert json.loads(cli("info", path, "--json").stdout)["calls"] == len(single) + 4


def test_what_cannot_run_says_so_in_a_line(cli, sharded, single, cluster, tmp_path):
    single.save(tmp_path / "one.h5", overwrite=True)
    on_cluster = "--cluster", cluster.scheduler.address
    (line,) = cli("info", tmp_path / "one.h5", *on_cluster, code=2).stderr.splitlines()
    assert "is one file" in line
    (line,) = cli("info", sharded.path, "--cluster", "nonsense://", code=1).stderr.splitlines()
    assert "no Dask scheduler" in line


def test_one_file_built_over_shards_erases_them(cli, calls_file, tmp_path):
    path = qindex.build_sharded(sample_calls(4), tmp_path / "calls.h5", shard_calls=2).path
    cli("build", calls_file, "-o", path, "--force")
    assert not folder_of(path).exists()


def test_one_machine_imports_no_dask(sharded):
    program = (
        "import sys, qindex, qindex.cli.app; qindex.load(sys.argv[1]).query('bus'); "
        "sys.exit('dask' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, sharded.path], check=True)
