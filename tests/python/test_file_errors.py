"""Files that are truncated or inconsistent, and what cannot be saved."""

import errno
import os
import pickle
import re

import numpy as np
import pytest
from file_samples import FAULTS, SOUND, gguf, info, key

import tenuto as tn


@pytest.mark.parametrize(("data", "cause"), FAULTS, ids=[cause for _, cause in FAULTS])
def test_an_error_names_the_file_the_tensor_and_the_cause(data, cause, tmp_path):
    (path := tmp_path / "bad").write_bytes(data)
    handles = tn._native.tensor_live_handles()
    with pytest.raises(tn.FileFormatError, match=f"^load: {re.escape(str(path))}: .*{re.escape(cause)}"):
        tn.load(path)
    if b"weight_map" not in data:
        with pytest.raises(tn.FileFormatError, match=f"^load_bytes: .*{re.escape(cause)}"):
            tn.load_bytes(data)
    assert tn._native.tensor_live_handles() <= handles


@pytest.mark.parametrize("data", SOUND, ids=range(len(SOUND)))
def test_a_file_that_is_cut_anywhere_is_refused(data, tmp_path):
    (path := tmp_path / "cut").write_bytes(data)
    assert len(tn.load(path))
    for length in reversed(range(len(data))):
        os.truncate(path, length)
        with pytest.raises(tn.FileFormatError):
            tn.load(path)


def test_metadata_can_be_read_beside_a_tensor_that_cannot(tmp_path):
    (tmp_path / "a").write_bytes(gguf([key(b"k", "IB", 0, 2)], [info(kind=21)]))
    assert tn.load_metadata(tmp_path / "a") == {"k": 2}


@pytest.mark.parametrize("call", [tn.load, tn.load_metadata, lambda path: tn.save({}, path, format="npz")])
def test_the_systems_errors_are_pythons_own(call, tmp_path):
    (tmp_path / "file").touch()
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    for name, kind, number in [
        ("no/a", FileNotFoundError, errno.ENOENT),
        ("", IsADirectoryError, errno.EISDIR),
        ("file/a", NotADirectoryError, errno.ENOTDIR),
        ("loop", OSError, errno.ELOOP),
        ("a" * 5000, OSError, errno.ENAMETOOLONG),
        ("pipe", OSError, None),
    ]:
        with pytest.raises(kind, match=os.strerror(number) if number else "not a regular file") as caught:
            call(tmp_path / name)
        assert isinstance(caught.value, tn.FileError)
        assert pickle.loads(pickle.dumps(caught.value)).errno == number
    with pytest.raises(tn.DTypeError, match=r"^(load|save): expected a path"):
        call(3)
    with pytest.raises(tn.ArgumentError, match="is not a path"):
        call("a\0b")


ONE, BLOCKS = tn.ones(1), tn.ones(2, 32).astype("q8_0")
circular = []
circular.append(circular)


@pytest.mark.parametrize(
    ("name", "data", "options", "cause"),
    [
        ("a.pt", ONE, {}, "its suffix is not"),
        ("a.npy", ONE, {"format": "pickle"}, 'the format "pickle" is none of'),
        ("a.npy", "b.npy", {}, "the tensors come first"),
        ("a.npy", {"a": ONE, "b": ONE}, {}, "npy holds one tensor, not 2"),
        ("a.npy", ONE, {"compress": True}, "npy has no compression"),
        ("a.npy", ONE, {"version": 4}, "npy has no version 4"),
        ("a.npz", ONE, {"metadata": {"k": "v"}}, "npz has no metadata"),
        ("a.npz", {"a": ONE, "w": ONE.astype("bfloat16")}, {"compress": True}, 'tensor "w": NumPy has no bfloat16'),
        ("a.npz", {1: ONE}, {}, "the tensor 1 is not named by a string"),
        ("a.npz", {"w": "text"}, {}, 'tensor "w": '),
        ("a.npz", {"w" * 65535: ONE}, {}, "too long for zip"),
        ("a.safetensors", {"w": ONE.astype("complex128")}, {}, 'tensor "w": safetensors has no complex128'),
        ("a.safetensors", {"__metadata__": ONE}, {}, "reserves the name"),
        ("a.safetensors", ONE, {"metadata": {"k": 1}}, 'key "k": safetensors has only strings'),
        ("a.safetensors", ONE, {"metadata": {"k": b"\xff"}}, "only strings of UTF-8"),
        ("a.safetensors", ONE, {"shard_bytes": 1}, "safetensors has no shards"),
        ("a.safetensors", ONE, {"big_endian": True}, "no big-endian form"),
        ("a.safetensors", {"w": BLOCKS}, {}, 'tensor "w": safetensors has no q8_0'),
        ("a.npy", BLOCKS, {}, "NumPy has no q8_0"),
        ("a.gguf", {"w": BLOCKS.T}, {}, 'tensor "w": its blocks do not lie along its last axis'),
        ("a.gguf", BLOCKS, {"big_endian": True}, "big-endian GGUF has no q8_0"),
        ("a.json", {}, {}, "no tensors to shard"),
        ("a.json", {"a": ONE, "w": ONE.astype("complex128")}, {"shard_bytes": 1}, 'tensor "w": safetensors has no'),
        ("a.gguf", {"w": ONE.astype("uint8")}, {}, 'tensor "w": GGUF has no uint8'),
        ("a.gguf", {"w": ONE.reshape((1,) * 5)}, {}, "GGUF allows 4 axes"),
        ("a.gguf", {"w" * 64: ONE}, {}, "names of 63 bytes"),
        ("a.gguf", {}, {"metadata": {"k": ["a", 1]}}, 'key "k": item 1 of a list is not'),
        ("a.gguf", {}, {"metadata": {"k": np.float16(1)}}, "has no float16"),
        ("a.gguf", {}, {"metadata": {"k": tn.ones(1, 1)}}, 'key "k": metadata has at most one axis'),
        ("a.gguf", {}, {"metadata": {"k": None}}, 'key "k": '),
        ("a.gguf", {}, {"metadata": {"k": circular}}, "lists nest more than 16 deep"),
        ("a.gguf", {}, {"metadata": {"general.alignment": 24}}, "not a power of two"),
        ("a.gguf", {}, {"metadata": {"general.alignment": 4}}, "of at least 8"),
        ("a.gguf", {}, {"metadata": {"": 1}}, "no empty key"),
        ("a.gguf", {}, {"metadata": {"k": [[1], [2]]}}, 'key "k": ggml reads no nested lists'),
        ("a.gguf", {}, {"metadata": {"k": [["a"]]}}, "no nested lists"),
        ("a.gguf", {}, {"metadata": {"k": [np.ones(2)]}}, "no nested lists"),
    ],
)
def test_what_cannot_be_saved_leaves_the_folder_as_it_was(name, data, options, cause, tmp_path):
    (tmp_path / name).write_text("old")
    with pytest.raises(tn.Error, match=f"^save: .*{re.escape(cause)}"):
        tn.save(data, tmp_path / name, **options)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "old"}
