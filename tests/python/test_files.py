"""Files that are sound: round trips, the exchange with NumPy, and metadata."""

import json
import struct
import zipfile

import numpy as np
import pytest

import tenuto as tn

INTEGERS = ["int8", "int16", "int32", "int64"]
NUMPYS = [
    "bool",
    *INTEGERS,
    *(f"u{name}" for name in INTEGERS),
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]
DTYPES = {
    "safetensors": [*NUMPYS[:-1], "bfloat16"],
    "safetensors.index.json": [*NUMPYS[:-1], "bfloat16"],
    "gguf": [*INTEGERS, "float16", "bfloat16", "float32", "float64"],
    "npz": NUMPYS,
}


def sample(dtype, shape=(3, 5)):
    numbers = np.arange(np.prod(shape, dtype=int)).reshape(shape) * 7 % 101
    return np.asarray(numbers * (1 - 2j) if "complex" in dtype else numbers).astype(dtype)


def described(tensors):
    return [(name, x.dtype, x.shape, x.tolist()) for name, x in tensors.items()]


def same(x, array):
    return (x.dtype.name, x.shape, x.tolist()) == (array.dtype.name, array.shape, array.tolist())


@pytest.mark.parametrize("suffix", DTYPES)
def test_every_dtype_and_view_comes_back_in_order_whatever_the_file_is_called(suffix, tmp_path):
    tensors = {}
    for dtype in DTYPES[suffix]:
        x = tn.tensor(sample("complex64" if "complex" in dtype else "int64")).astype(dtype)
        views = {
            "z": x,
            "T": x.T,
            "step": x[::-1, 1::2],
            "wide": x[0].broadcast_to((2, 5)),
            "one": x[1, 2],
            "no": x[:0],
        }
        tensors |= {f"{name}/{dtype}": view for name, view in (views | {"conj": x.conj_view().T}).items()}
    tensors['é "😀"\\\n'] = tn.ones(2, requires_grad=True) * 2
    tn.save(tensors, tmp_path / f"a.{suffix}")
    loaded = tn.load((tmp_path / f"a.{suffix}").rename(tmp_path / "a.npy"))
    assert described(loaded) == described(tensors)
    assert all(x.name == name and not x.requires_grad for name, x in loaded.items())


@pytest.mark.parametrize("name", ["safetensors", "sharded", "gguf", "npy", "npz"])
def test_a_lone_tensor_comes_back_alone_in_the_format_that_is_given(name, tmp_path):
    tn.save(tn.tensor([1.5, 2]), str(tmp_path / "a.bin"), format=name)
    assert tn.load(bytes(tmp_path / "a.bin")).tolist() == [1.5, 2]


@pytest.mark.parametrize("suffix", ["safetensors", "GGUF", "npz"])
def test_a_file_may_be_empty(suffix, tmp_path):
    tn.save({}, tmp_path / f"a.{suffix}")
    assert tn.load(tmp_path / f"a.{suffix}") == tn.load_metadata(tmp_path / f"a.{suffix}") == {}


@pytest.mark.parametrize("alignment", [8, 32])
def test_gguf_keeps_every_block_type(alignment, tmp_path):
    x, path = tn.tensor(sample("float32", (4, 512))), tmp_path / "a.gguf"
    names = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q8_1", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "q8_k"]
    names += ["iq4_nl", "iq4_xs", "mxfp4"]
    tensors = {"odd": tn.ones(1, dtype="int8")}
    for name in names:
        blocks = x.astype(name)
        tensors |= {name: blocks, f"part of {name}": blocks[::-2, 256:], f"none of {name}": blocks[:0]}
    tn.save(tensors, path, metadata={"general.alignment": alignment})
    loaded = tn.load(path)
    assert described(loaded) == described(tensors)
    with pytest.raises(tn.ReadOnlyError):
        loaded["q8_0"][0] = 1


# ---- NumPy ----


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("order", "CF")
def test_npy_crosses_both_ways(version, byte_order, order, tmp_path):
    path = tmp_path / "a.npy"
    for dtype, shape in [
        *((dtype, (2, 3, 4)) for dtype in NUMPYS),
        ("int16", ()),
        ("int16", (0, 2)),
        ("int16", (3000,)),
    ]:
        array = np.asarray(sample(dtype, shape), order=order)
        stored = array.astype(array.dtype.newbyteorder(byte_order))
        with path.open("wb") as file:
            np.lib.format.write_array(file, stored, (version, 0))
        x = tn.load(path)
        assert same(x, array)
        tn.save(x, path, version=version, big_endian=byte_order == ">")
        back = np.load(path)
        assert same(x, back)
        assert (back.dtype, back.flags.f_contiguous, path.read_bytes()[6]) == (
            stored.dtype,
            array.flags.f_contiguous,
            version,
        )


@pytest.mark.parametrize("compress", [False, True])
def test_npz_crosses_both_ways(compress, tmp_path):
    path = tmp_path / "a.npz"
    arrays = {dtype: sample(dtype).T for dtype in NUMPYS} | {"zeros é": np.zeros(50000), "a.npy": sample(">i4")}
    arrays["noise"] = np.random.default_rng(0).random(9000)
    (np.savez_compressed if compress else np.savez)(path, **arrays)
    loaded = tn.load(path)
    assert list(loaded) == list(arrays)
    assert all(same(loaded[name], array) for name, array in arrays.items())
    tn.save(arrays, path, compress=compress)
    with np.load(path) as back:
        assert back.files == list(arrays)
        assert all(same(x, back[f"{name}.npy"]) for name, x in loaded.items())
    assert (path.stat().st_size < 100000) == compress


def test_npz_may_have_more_members_than_16_bits_count(tmp_path):
    tn.save(dict.fromkeys(map(str, range(65537)), tn.tensor(7)), tmp_path / "a.npz")
    loaded = tn.load(tmp_path / "a.npz")
    assert (len(loaded), loaded["65536"].item()) == (65537, 7)
    with (tmp_path / "a.npz").open("rb") as file:
        assert zipfile._EndRecData(file)[zipfile._ECD_ENTRIES_TOTAL] == 65537


def test_an_archive_may_have_folders_a_comment_and_zip64_fields(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"PK\5\6" + b"?" * 30
        archive.mkdir("in")
        archive.writestr("__MACOSX/in/._x.npy", "attributes")
        with archive.open("in/x.npy", "w", force_zip64=True) as member:
            np.save(member, [1, 2])
    assert {name: x.tolist() for name, x in tn.load(tmp_path / "a.zip").items()} == {"in/x": [1, 2]}


def test_npy_from_other_writers_may_be_misaligned_and_have_any_byte_as_a_bool(tmp_path):
    def load(header, data):
        (tmp_path / "a").write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + data)
        return tn.load(tmp_path / "a")

    for padding in range(8):
        header = b'{"shape":(1L, 2L),"fortran_order":False,"descr":"=f8"}' + b" " * padding
        assert (load(header, struct.pack("<2d", 1.5, 2)) + 1).tolist() == [[2.5, 3]]
    assert load(b"{'descr': '|b1', 'fortran_order': False, 'shape': (3,)}", b"\0\2\xff").sum().item() == 2


# ---- Metadata ----


def test_safetensors_has_the_layout_of_its_specification(tmp_path):
    metadata = {"b": 'a "quote"\0\n😀', "a": ""}
    tn.save(
        {"odd": tn.tensor([1, 2, 3], "uint8"), "wide": tn.tensor([[0.5]])},
        tmp_path / "a.safetensors",
        metadata=metadata,
    )
    data = (tmp_path / "a.safetensors").read_bytes()
    assert struct.unpack("<Q", data[:8]) == (len(data) - 15,)
    assert data[-7:] == struct.pack("<f3B", 0.5, 1, 2, 3)
    assert json.loads(data[8:-7]) == {
        "__metadata__": metadata,
        "odd": {"dtype": "U8", "shape": [3], "data_offsets": [4, 7]},
        "wide": {"dtype": "F32", "shape": [1, 1], "data_offsets": [0, 4]},
    }
    assert list(tn.load_metadata(tmp_path / "a.safetensors").items()) == list(metadata.items())


@pytest.mark.parametrize(("version", "order"), [(2, "<"), (3, "<"), (3, ">")])
def test_gguf_has_the_layout_of_its_specification(version, order, tmp_path):
    header = struct.pack(f"{order}4sIQQ", b"GGUF", version, 1, 1)
    header += struct.pack(f"{order}Q1sIIQ2h", 1, b"k", 9, 3, 2, -1, 2)
    header += struct.pack(f"{order}Q1sI2QIQ", 1, b"x", 2, 3, 1, 26, 0)
    expected = header.ljust(96, b"\0") + struct.pack(f"{order}3i20x", 4, 5, 6)
    path, metadata = tmp_path / "a.gguf", {"k": np.int16([-1, 2])}
    tn.save({"x": np.int32([[4, 5, 6]])}, path, metadata=metadata, version=version, big_endian=order == ">")
    assert path.read_bytes() == expected
    assert (tn.load(path)["x"].tolist(), tn.load_metadata(path)) == ([[4, 5, 6]], {"k": [-1, 2]})


def test_gguf_metadata_of_every_type_is_saved_again_byte_for_byte(tmp_path):
    metadata = {"general.alignment": 8, "text": "é\0", "raw": "\udcff", "none": [], "words": ["a", ""]}
    metadata |= {"top": 2**64 - 1, "no floats": np.zeros(0)}
    for dtype in set(NUMPYS) - {"float16", "complex64", "complex128"}:
        metadata |= {dtype: sample(dtype, (2,))[1], f"{dtype} array": sample(dtype, (3,))}
    first, second = tmp_path / "a.gguf", tmp_path / "b.gguf"
    tn.save({"x": tn.ones(1), "y": tn.ones(3)}, first, metadata=metadata)
    assert tn.load_metadata(first) == {
        key: getattr(value, "tolist", lambda v=value: v)() for key, value in metadata.items()
    }
    typed = tn.load_metadata(first, typed=True)
    assert all(typed[key].dtype.name == value.dtype.name for key, value in metadata.items() if hasattr(value, "dtype"))
    tn.save(tn.load(first), second, metadata=typed)
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (7, "uint32"),
        (-7, "int32"),
        (2**32, "int64"),
        (1e4, "float32"),
        (1e300, "float64"),
        (True, "bool"),
        ([1, 2], "int32"),
        ([1, 2**31], "int64"),
        ([1, 0.5], "float32"),
        ([True], "bool"),
    ],
)
def test_plain_numbers_get_the_dtypes_that_readers_of_gguf_expect(value, dtype, tmp_path):
    tn.save({}, tmp_path / "a.gguf", metadata={"k": value})
    loaded = tn.load_metadata(tmp_path / "a.gguf", typed=True)["k"]
    assert (loaded.tolist(), loaded.dtype.name) == (value, dtype)


def test_a_compiled_function_may_load_but_not_save(tmp_path):
    tn.save(tn.tensor([1.0, 2]), tmp_path / "a.npy")
    assert tn.compile(lambda x: x * tn.load(tmp_path / "a.npy"))(tn.tensor([3.0, 4])).tolist() == [3, 8]
    with pytest.raises(tn.GraphError, match=r"^save: "):
        tn.compile(lambda x: tn.save(x + 1, tmp_path / "a.npy"))(tn.ones(2))
