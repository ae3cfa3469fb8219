"""A damaged, foreign or doctored file gives a clear error, never a crash or a wrong answer."""

import pickle
import random

import h5py
import numpy as np
import pytest
from support.indexes import arrays_of, differences, write_arrays

import qindex
from qindex.errors import IndexFileError
from qindex.sample import sample_calls
from qindex.store import hdf5
from qindex.store.hdf5 import FORMAT_VERSION


def refusal(path):
    with pytest.raises(IndexFileError) as caught:
        qindex.load(path).info()
    message = str(caught.value)
    assert str(path) in message
    assert "\n" not in message
    return message


def bytes_of_datasets(path):
    """The range of positions that each dataset fills."""
    names = [*arrays_of(qindex.load(path)), "checksums"]
    with h5py.File(path) as root:
        stored = [root[name].id for name in names if root[name].size]
        return [range(d.get_offset(), d.get_offset() + d.get_storage_size()) for d in stored]


def flipped(whole, position, rng):
    damaged = bytearray(whole)
    damaged[position] ^= 1 << rng.randrange(8)
    return damaged


def test_150_copies_with_a_bit_flipped_in_each_dataset_in_turn(path, small_file):
    rng, datasets = random.Random(0), bytes_of_datasets(path)
    for copy in range(150):
        position = rng.choice(datasets[copy % len(datasets)])
        path.write_bytes(flipped(small_file, position, rng))
        assert "checksum" in refusal(path)


def test_100_truncated_copies(path, small_file):
    for size in np.linspace(0, len(small_file) - 1, 100, dtype=int).tolist():
        path.write_bytes(small_file[:size])
        assert "is damaged" in refusal(path)


def test_50_copies_with_a_sector_of_noise(path, small_file):
    rng = random.Random(1)
    for start in np.linspace(0, len(small_file) - 4096, 50, dtype=int).tolist():
        path.write_bytes(small_file[:start] + rng.randbytes(4096) + small_file[start + 4096 :])
        assert "is damaged" in refusal(path)


def test_200_copies_with_a_bit_flipped_in_the_structure(path, small_file):
    rng, whole, refused = random.Random(2), qindex.load(path), 0
    structure = sorted(set(range(len(small_file))).difference(*bytes_of_datasets(path)))
    for position in rng.sample(structure, 200):
        path.write_bytes(flipped(small_file, position, rng))
        try:
            # Some bytes are padding, which nothing reads.
            assert differences(qindex.load(path), whole) == []
        except IndexFileError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize("content", [b"", b"id,text\n1,hello\n", pickle.dumps({"calls": []})])
def test_a_file_that_is_not_hdf5(path, content):
    path.write_bytes(content)
    assert "not a qindex index" in refusal(path)


@pytest.mark.parametrize("version", [None, 0, "one", np.inf, [1, 1], FORMAT_VERSION])
def test_someone_elses_hdf5(path, version):
    with h5py.File(path, "w") as root:
        root["train"] = np.ones((3, 4))
        if version is not None:
            root.attrs["qindex_format"] = version
    assert "not a qindex index" in refusal(path)


def test_a_missing_file_and_a_folder(tmp_path):
    assert "No such file" in refusal(tmp_path / "missing.h5")
    assert "Is a directory" in refusal(tmp_path)


def test_a_newer_format(path):
    with h5py.File(path, "r+") as root:
        root.attrs["qindex_format"] = FORMAT_VERSION + 1
    assert "upgrade qindex" in refusal(path)


def test_an_optional_part_cannot_go_missing_unnoticed(path):
    with h5py.File(path, "r+") as root:
        del root["confidence"]
    assert "not those that were saved" in refusal(path)


IDS = "shards/0/calls/ids"


def external_link(root, ids, other):
    root[IDS] = h5py.ExternalLink(str(other), IDS)


def soft_link(root, ids, other):
    root[IDS] = h5py.SoftLink("/model/themes")


def loop(root, ids, other):
    root[IDS] = root["shards"]


def external_storage(root, ids, other):
    raw = other.with_suffix(".raw")
    raw.write_bytes(ids.tobytes())
    root.create_dataset(IDS, ids.shape, ids.dtype, external=[(str(raw), 0, ids.nbytes)])


def virtual_dataset(root, ids, other):
    layout = h5py.VirtualLayout(ids.shape, ids.dtype)
    layout[:] = h5py.VirtualSource(str(other), IDS, ids.shape)
    root.create_virtual_dataset(IDS, layout)


def filtered(root, ids, other):
    root.create_dataset(IDS, data=ids, compression="gzip")  # a filter can name a plug-in to load


def huge_and_unwritten(root, ids, other):
    root.create_dataset(IDS, (1 << 50,), ids.dtype)


def references(root, ids, other):
    root.create_dataset(IDS, data=[root.ref], dtype=h5py.ref_dtype)


@pytest.mark.parametrize(
    "doctor",
    [
        external_link,
        soft_link,
        loop,
        external_storage,
        virtual_dataset,
        filtered,
        huge_and_unwritten,
        references,
    ],
)
def test_only_plain_arrays_in_the_file_itself_are_read(path, small_file, doctor):
    """Where the doctored dataset can, it gives the right bytes under the right checksum."""
    other = path.with_name("other.h5")
    other.write_bytes(small_file)
    with h5py.File(path, "r+") as root:
        ids = root[IDS][()]
        del root[IDS]
        doctor(root, ids, other)
    message = refusal(path)
    assert "is a link" in message or "not a plain array" in message


def test_a_pickle_in_place_of_json_is_not_run(path, tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    pickled = np.frombuffer(pickle.dumps(MakesAFile()), np.uint8)
    write_arrays(path, {**arrays_of(qindex.load(path)), IDS: pickled})
    assert "/calls/ids" in refusal(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("search", ["exact", "approx"])
def test_a_mapped_file_verifies_what_a_query_reads_and_no_more(tmp_path, monkeypatch, search):
    """Whichever block is damaged, a query either fails or gives the right answer."""
    monkeypatch.setattr(hdf5, "READ_WHOLE_BYTES", 0)
    path, damaged, rng = tmp_path / "calls.h5", tmp_path / "damaged.h5", random.Random(3)
    index, [query] = qindex.build(sample_calls(6000), "weighted", k=2), sample_calls(1, seed=1)
    index.save(path)
    options = {"search": search, "top": 2, "explain": True}
    whole, expected, outcomes = path.read_bytes(), index.query(query, **options), set()
    assert qindex.load(path).query(query, **options) == expected
    names = "text/data", "forward/entries", "postings/entries", "postings/dense"
    with h5py.File(path) as root:
        spans = [
            (root[f"shards/0/{n}"].id.get_offset(), root[f"shards/0/{n}"].nbytes) for n in names
        ]
    for name, (start, size) in zip(names, spans, strict=True):
        for position in np.linspace(start, start + size - 1, 8, dtype=int).tolist():
            damaged.unlink(missing_ok=True)
            damaged.write_bytes(flipped(whole, position, rng))
            try:
                assert qindex.load(damaged).query(query, **options) == expected
                outcomes.add("answered")
            except IndexFileError:
                outcomes.add(name)
            assert "checksum" in refusal(damaged)
    assert outcomes >= {"answered", *names[1:]}


def test_a_change_does_not_hide_damage_in_the_shards_that_it_copies(path, monkeypatch):
    monkeypatch.setattr(hdf5, "READ_WHOLE_BYTES", 0)
    with h5py.File(path) as root:
        position = root["shards/0/postings/dense"].id.get_offset()
    path.write_bytes(flipped(path.read_bytes(), position, random.Random(0)))
    qindex.load(path).save(path.with_name("copy.h5"))
    assert "checksum" in refusal(path.with_name("copy.h5"))
