"""Results as a flat table."""

import qindex
from qindex import Call, Turn


def test_each_result_is_a_row_of_plain_values():
    stored = [Call(text, text, [Turn("", f"my {text}")]) for text in ("bag", "fare")]
    first = {"line": 4, "status": "open", "mixed": 1, "tags": ["a"], "big": 10**30}
    asked = [
        Call("a", None, [Turn("", "bag")], first, "ann"),
        Call("b", None, [Turn("", "zebra")], {"line": 4.5, "mixed": "x"}),
    ]
    results = qindex.build(stored).query(asked)
    matched, unmatched = qindex.to_table(results).to_pylist()
    assert matched["label"] == matched["nearest_id"] == "bag"
    assert matched["nearest_distance"] == results[0].neighbors[0].distance
    assert (matched["status"], matched["metadata_status"]) == (results[0].status, "open")
    assert [matched[key] for key in ("line", "mixed", "tags")] == [4, "1", '["a"]']
    assert (matched["group"], unmatched["group"]) == ("ann", None)
    assert matched["big"] == str(10**30)
    assert (unmatched["label"], unmatched["nearest_id"], unmatched["line"]) == (None, None, 4.5)


def test_no_results_give_an_empty_table_with_the_usual_columns():
    table = qindex.to_table([])
    assert (table.num_rows, table.column_names[:2]) == (0, ["id", "label"])
