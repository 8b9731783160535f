"""What a loaded tensor depends on, and loading part of a file, a listing, or a file that is in memory."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from file_samples import SOUND, entry, gguf, info, npz, safetensors

import tenuto as tn

LARGE = (1 << 22) + 3  # elements of float32, which make a file that can be mapped
SUFFIXES = ["safetensors", "safetensors.index.json", "gguf", "npz"]


def is_mapped(path):
    return str(path) in Path("/proc/self/maps").read_text()


def save_large(path, **options):
    tn.save({"small": tn.ones(3, dtype="int8"), "large": tn.arange(LARGE, dtype="float32")}, path, **options)


def values(tensors):
    return [(name, x.tolist()) for name, x in tensors.items()]


# ---- Large files ----


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_tensors_do_not_depend_on_their_file(suffix, tmp_path):
    save_large(tmp_path / f"a.{suffix}")
    large = tn.load(tmp_path / f"a.{suffix}")["large"]
    for path in tmp_path.iterdir():
        path.write_bytes(bytes(path.stat().st_size))
    assert not is_mapped(tmp_path)
    assert np.array_equal(large.numpy(), np.arange(LARGE))


def test_numpy_may_save_over_the_file_that_a_tensor_came_from(tmp_path):
    np.save(path := tmp_path / "a.npy", np.ones(LARGE, "f4"))
    x = tn.load(path)
    x[0] = 2
    np.save(path, x.numpy())
    assert np.load(path).sum() == LARGE + 1


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_is_mapped_on_request_until_its_last_tensor_goes_and_writes_never_reach_it(suffix, tmp_path):
    save_large(path := tmp_path / f"a.{suffix}")
    end = tn.load(path, mmap=True)["large"][-2:]
    assert is_mapped(tmp_path)
    end += 1
    assert tn.load(path, mmap=True)["large"][-1].item() == LARGE - 1
    tn.save({"large": end}, path)
    assert end.tolist() == tn.load(path)["large"].tolist() == [LARGE - 1, LARGE]
    del end
    assert not is_mapped(tmp_path)


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_large_members_of_any_byte_order_and_alignment_arrive_whole(save, mmap, tmp_path):
    arrays = {"zeros": np.zeros(LARGE, "f4"), "big": np.arange(300001, dtype=">f8"), "no": np.zeros(0)}
    arrays |= {"odd": np.arange(700001).astype("u1"), "truth": np.arange(700001).astype("u1").view(bool)}
    save(tmp_path / "a.npz", **arrays)
    loaded = tn.load(tmp_path / "a.npz", mmap=mmap)
    assert loaded.pop("truth").sum().item() == np.count_nonzero(arrays["odd"])
    assert all(np.array_equal(x.numpy(), arrays[name]) for name, x in loaded.items())


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("offset", [1000, 4 * LARGE // 2, 4 * LARGE])
def test_a_damaged_large_npz_is_refused(offset, mmap, tmp_path):
    save_large(path := tmp_path / "a.npz")
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"damage")
    with pytest.raises(tn.FileFormatError, match='tensor "large": its data is damaged'):
        tn.load(path, mmap=mmap)


def test_a_tensor_that_is_kept_does_not_hold_the_memory_of_the_others(tmp_path):
    tn.save({str(i): tn.full((100001,), i, dtype="float32") for i in range(200)}, tmp_path / "a.safetensors")
    code = """import sys, tenuto as tn
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * int(sys.argv[2]) >> 20
before = resident()
kept = tn.load(sys.argv[1])["99"]
print(resident() - before, kept.min().item(), kept.max().item())"""
    command = [sys.executable, "-c", code, tmp_path / "a.safetensors", str(os.sysconf("SC_PAGESIZE"))]
    megabytes, *extremes = map(float, subprocess.check_output(command).split())
    assert megabytes < 16  # of 80
    assert extremes == [99, 99]


def test_a_file_that_is_larger_than_memory_is_refused_but_can_be_listed_and_loaded_in_part(tmp_path):
    size = 1 << 42
    header = {"w": entry(), "huge": entry(dtype="U8", shape=[size], data_offsets=[8, 8 + size])}
    (path := tmp_path / "sparse").write_bytes(safetensors(header))
    os.truncate(path, path.stat().st_size + size)
    (index := tmp_path / "index").write_text(json.dumps({"weight_map": dict.fromkeys(header, "sparse")}))
    for each in (path, index):
        with pytest.raises(MemoryError, match="choose some with names="):
            tn.load(each)
        assert tn.list_tensors(each)["huge"] == (tn.uint8, (size,))
        assert values(tn.load(each, names=["w"])) == [("w", [0, 0])]
    path.unlink()


# ---- Names and listings ----


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_names_choose_and_order_the_tensors(suffix, tmp_path):
    path = tmp_path / f"a.{suffix}"
    tn.save({"a": [1], "b": [[2.0, 3]], "é": 4}, path, shard_bytes=8 * suffix.endswith("json"))
    assert values(tn.load(path, names=iter(["é", "a", "é"]))) == [("é", 4), ("a", [1])]
    assert tn.load(path, names=[]) == {}
    listed = [("a", (tn.int64, (1,))), ("b", (tn.float32, (1, 2))), ("é", (tn.int64, ()))]
    assert list(tn.list_tensors(path).items()) == listed
    with pytest.raises(tn.FileFormatError, match='it has no tensor "c"'):
        tn.load(path, names=["a", "c"])
    for wrong in ("a", 1, [1], [None], ["a\0"]):
        with pytest.raises(tn.Error, match=r"^load: "):
            tn.load(path, names=wrong)


def numpys(array):
    return lambda path: np.savez(path, odd=array, w=np.zeros(2, "f4"))


def made_of(data):
    return lambda path: path.write_bytes(data)


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        ("F8_E4M3", [0, 2**-9, 2, 384, np.nan, -0.0, -448]),
        ("F8_E5M2", [0, 2**-16, 2, np.inf, np.nan, -0.0, np.nan]),
        ("F8_E4M3FNUZ", [0, 2**-10, 1, 192, 240, np.nan, -224]),
        ("F8_E5M2FNUZ", [0, 2**-17, 1, 32768, 57344, np.nan, -49152]),
        ("F8_E8M0", [2**-127, 2**-126, 2**-63, 2**-3, 1, 2, 2.0**127]),
    ],
)
@pytest.mark.parametrize("mmap", [False, True])
def test_floats_of_8_bits_are_widened(dtype, expected, mmap, tmp_path):
    data = bytes([0, 1, 64, 124, 127, 128, 254]) * 50_000
    header = {"w": entry(dtype=dtype, shape=[50_000, 7], data_offsets=[0, len(data)])}
    (path := tmp_path / "a.safetensors").write_bytes(safetensors(header, data))
    w = tn.load(path, mmap=mmap)["w"]
    assert w.dtype == tn.list_tensors(path)["w"].dtype == tn.bfloat16
    np.testing.assert_array_equal(w.astype(tn.float32).to_numpy(), np.broadcast_to(expected, w.shape))


FP6 = safetensors({"odd": entry(dtype="F6_E2M3", shape=[2, 4]), "w": entry(data_offsets=[8, 16])}, bytes(16))


@pytest.mark.parametrize(
    ("write", "dtype", "shape"),
    [
        (made_of(FP6), "F6_E2M3", (2, 4)),
        (made_of(gguf(tensors=[info(b"odd", (32, 1), 40), info(offset=32)])), "nvfp4", (1, 32)),
        (numpys(np.array(["cat", "dog"])), "<U3", (2,)),
        (numpys(np.array([{}, None, 1])), "|O", (3,)),
        (numpys(np.zeros((1, 2), "M8[s]")), "<M8[s]", (1, 2)),
        (numpys(np.zeros(4, [("a]", "f4"), ("b", [("c", "i2", (2,))])])), "record", (4,)),
    ],
)
def test_a_tensor_that_cannot_be_loaded_is_listed_and_does_not_hide_the_rest(write, dtype, shape, tmp_path):
    write(path := tmp_path / "a.npz")
    listed = tn.list_tensors(path)
    assert (listed["odd"].dtype, listed["odd"].shape, listed["w"]) == (dtype, shape, (tn.float32, (2,)))
    assert [each.is_loadable for each in listed.values()] == [False, True]
    assert values(tn.load(path, names=["w"])) == [("w", [0, 0])]
    with pytest.raises(tn.FileFormatError, match=r'tensor "odd": .*not supported.*names='):
        tn.load(path)
    with pytest.raises(tn.FileFormatError, match=r'tensor "odd": .*not supported'):
        tn.load(path, names=["odd"])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS pointer"),
        (npz(b"\x80\2}", names=["archive/data.pkl"]), "PyTorch pickle"),
    ],
)
def test_what_stands_in_for_a_shard_is_named_unless_it_is_not_needed(data, cause, tmp_path):
    (tmp_path / "other").write_bytes(data)
    (tmp_path / "sound").write_bytes(safetensors({"w": entry()}))
    (index := tmp_path / "index").write_text(json.dumps({"weight_map": {"v": "other", "w": "sound"}}))
    for call in (tn.load, tn.list_tensors, tn.load_metadata):
        with pytest.raises(tn.FileFormatError, match=f'shard "other": it is a {cause}'):
            call(index)
    assert values(tn.load(index, names=["w"])) == [("w", [0, 0])]


def test_nested_lists_that_another_program_wrote_are_read(tmp_path):
    (tmp_path / "a").write_bytes(SOUND[1])
    assert tn.load_metadata(tmp_path / "a")["texts"] == [["a", ""]]


# ---- From memory ----


@pytest.mark.parametrize("name", ["safetensors", "gguf", "npz"])
def test_a_file_in_memory_gives_copies(name, tmp_path):
    tensors = {"a": tn.arange(50000), "b": tn.ones(2)}
    tn.save(tensors, tmp_path / "a", format=name)
    data = bytearray(b"?" + (tmp_path / "a").read_bytes())
    loaded, chosen = tn.load_bytes(memoryview(data)[1:]), tn.load_bytes(np.frombuffer(data, "u1")[1:], names=["b"])
    data[:] = bytes(len(data))
    assert (values(loaded), values(chosen)) == (values(tensors), [("b", [1, 1])])


def test_what_is_no_file_in_memory_is_refused():
    with pytest.raises(tn.FileFormatError, match="index of shards"):
        tn.load_bytes(b'{"weight_map": {"w": "a"}}')
    for wrong in ("a.npy", None, np.zeros(4, "u1")[::2]):
        with pytest.raises(tn.DTypeError, match=r"^load_bytes: expected bytes"):
            tn.load_bytes(wrong)
