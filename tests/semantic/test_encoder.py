"""Windows, and the real default encoder. Tests that need it skip without a network."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qindex
from qindex import Call, Turn
from qindex.errors import EncoderError
from qindex.semantic.embedder import Embedder
from qindex.semantic.embedding import embed_calls
from qindex.semantic.windows import WINDOW_BYTES, split_windows

EXAMPLES = {
    "lost": ["I left my umbrella on the bus", "My wallet is missing since the train ride"],
    "fares": ["How much does a monthly pass cost?", "What is the price of a single ticket?"],
    "times": ["When does the last tram leave?", "At what hour does service start on Sunday?"],
}
CALLS = [
    Call(f"{theme}-{number}", theme, [Turn("", text)])
    for theme, texts in EXAMPLES.items()
    for number, text in enumerate(texts)
]


@pytest.fixture(scope="module")
def encoder(real_encoder):
    from qindex.semantic.onnx_encoder import OnnxEncoder

    return OnnxEncoder(real_encoder)


@pytest.fixture
def folder(real_encoder, tmp_path):
    from huggingface_hub import try_to_load_from_cache

    (tmp_path / "model").mkdir()
    for file in ("tokenizer.json", "onnx/model.onnx"):
        cached = try_to_load_from_cache(real_encoder, file)
        (tmp_path / "model" / Path(file).name).symlink_to(cached)
    return tmp_path / "model"


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.text(max_size=12), st.integers(0, 200)), max_size=4))
def test_windows_are_short_and_lose_nothing(parts):
    turns = [text * times for text, times in parts]
    windows = split_windows(turns)
    assert all(0 < len(window.encode()) <= WINDOW_BYTES for window in windows)
    assert "".join("".join(windows).split()) == "".join("".join(turns).split())


def test_it_gives_the_cosine_that_the_model_is_known_for(encoder):
    """The pair and its score are from the quickstart of sentence-transformers."""
    texts = ["The weather is lovely today.", "It's so sunny outside!"]
    one, other = embed_calls(encoder, [[text] for text in texts], 384).astype(float)
    assert one @ other == pytest.approx(0.6660, abs=2e-3)


def test_an_embedding_does_not_depend_on_its_batch(encoder):
    texts = ["lost my bag", "ticket price please", "when is the next bus to the airport"]
    singly = np.concatenate([encoder.encode([text]) for text in texts])
    assert encoder.encode(texts) == pytest.approx(singly, abs=1e-5)


def test_the_end_of_a_long_call_counts(encoder):
    opening = ["Good morning, how are you today? I am very well, thank you for asking."] * 40
    ends = ["My umbrella is missing. " * 16, "What does a ticket cost? " * 15]
    calls = embed_calls(encoder, [[*opening, end] for end in ends], 384).astype(float)
    cosines = calls @ encoder.encode(["lost property", "fares"]).T
    assert cosines.argmax(axis=0).tolist() == [0, 1]
    # Each comma is a token, so one window holds more than the model reads at once.
    one, other = encoder.encode([", " * 600 + "umbrella", ", " * 600 + "ticket"])
    assert not np.allclose(one, other)


def test_the_commands_match_by_meaning(real_encoder, run, tmp_path):
    source, path = tmp_path / "calls.jsonl", tmp_path / "calls.h5"
    rows = [{"id": call.id, "label": call.label, "text": call.text} for call in CALLS]
    source.write_text("\n".join(map(json.dumps, rows)))
    assert "--system semantic" in run("build", source, "-o", path).err
    assert "--system" not in run("build", source, "-o", path, "--force", "--system", "semantic").err
    assert "fares" in run("query", path, "--text", "too expensive", "--top", "0").out
    assert "(meaning)" in run("query", path, "--text", "too expensive", "--explain").out
    assert "wallet" in run("search", path, "lost purse", "--top", "1").out


def test_a_folder_may_move_but_not_change(folder, tmp_path):
    path = tmp_path / "calls.h5"
    qindex.build(CALLS, "semantic", encoder=folder).save(path)
    moved = Path(shutil.move(folder, tmp_path / "moved"))
    assert qindex.load(path, encoder=moved).query("too expensive")[0].label == "fares"
    (moved / "1_Pooling").mkdir()
    (moved / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    with pytest.raises(EncoderError, match="not the one that the index was built with"):
        qindex.load(path, encoder=moved)


def test_a_missing_or_broken_model_gets_one_line(folder, tmp_path):
    with pytest.raises(EncoderError, match=r"is not a folder$"):
        Embedder.load(str(tmp_path / "absent"))
    (folder / "model.onnx").unlink()
    with pytest.raises(EncoderError, match=r"has no onnx/model\.onnx"):
        Embedder.load(str(folder))
    (folder / "model.onnx").write_text("not a model")
    with pytest.raises(EncoderError, match=r"^cannot load the encoder [^\n]*$"):
        Embedder.load(str(folder))


def test_a_missing_extra_gets_one_line(monkeypatch):
    monkeypatch.delitem(sys.modules, "qindex.semantic.onnx_encoder", raising=False)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(EncoderError, match=r"pip install '\.\[semantic\]'$"):
        qindex.build(CALLS, "semantic")
