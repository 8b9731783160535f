"""Files cross both ways with the safetensors and gguf packages. NumPy's are in tests/python."""

from pathlib import Path
from typing import Any

import gguf
import numpy as np
import pytest
import safetensors.torch
import torch
from huggingface_hub import load_torch_model, save_torch_model

import tenuto as tn

INTEGERS = ["int8", "int16", "int32", "int64"]
GGUF_DTYPES = [*INTEGERS, "float16", "float32", "float64"]
METADATA_DTYPES = ["bool", *INTEGERS, *(f"u{name}" for name in INTEGERS), "float32", "float64"]
DTYPES = [*METADATA_DTYPES, "float16", "bfloat16", "complex64"]
# The gguf package has no dequantizer for Q8_1 and Q8_K.
BLOCKS = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "iq4_nl", "iq4_xs", "mxfp4"]


def described(tensors: dict[str, Any]) -> dict[str, Any]:
    return {name: (str(x.dtype).rpartition(".")[2], tuple(x.shape), x.tolist()) for name, x in tensors.items()}


def test_safetensors_crosses_both_ways(tmp_path: Path) -> None:
    torch.manual_seed(0)
    shapes, metadata = [(), (0, 3), (3,), (2, 1, 5)], {"format": "pt", 'é"😀': "a\\\n"}
    tensors = {
        f"{name} é{shape}": (torch.rand(shape) * 100).to(getattr(torch, name)) for name in DTYPES for shape in shapes
    }
    path = tmp_path / "a.safetensors"
    safetensors.torch.save_file(tensors, path, metadata)
    loaded = tn.load(path)
    assert (described(loaded), tn.load_metadata(path)) == (described(tensors), metadata)
    for given in (loaded, tensors):
        tn.save(dict(sorted(given.items())), path, metadata=metadata)
        assert described(safetensors.torch.load_file(path)) == described(tensors)
        assert safetensors.safe_open(path, "pt").metadata() == metadata


@pytest.mark.parametrize("name", ["e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu"])
def test_every_float_of_8_bits_has_pytorchs_value(name: str) -> None:
    theirs = torch.arange(256, dtype=torch.uint8).view(getattr(torch, f"float8_{name}"))
    ours = tn.load_bytes(safetensors.torch.save({"w": theirs}))["w"]
    assert repr(ours.tolist()) == repr(theirs.float().tolist())


def test_a_sharded_model_crosses_both_ways(tmp_path: Path) -> None:
    first, second = (torch.nn.Sequential(torch.nn.Linear(9, 9), torch.nn.Linear(9, 20)) for _ in range(2))
    save_torch_model(first, tmp_path, max_shard_size=400)
    index = tmp_path / "model.safetensors.index.json"
    loaded = tn.load(index)
    assert described(loaded) == described(first.state_dict())
    tn.save({name: 2 * x for name, x in loaded.items()}, index, shard_bytes=400, metadata=tn.load_metadata(index))
    load_torch_model(second, tmp_path, strict=True)
    assert described(second.state_dict()) == described({name: 2 * x for name, x in first.state_dict().items()})


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.mark.parametrize("order", gguf.GGUFEndian)
@pytest.mark.parametrize("alignment", [8, 64])
def test_gguf_is_read_and_written_as_the_package_writes_it(
    order: gguf.GGUFEndian, alignment: int, tmp_path: Path
) -> None:
    rng = np.random.default_rng(0)
    arrays = {name: (rng.random((2, 3, 5)) * 100).astype(name) for name in GGUF_DTYPES}
    lists = {"words": [f"Ġ{number}😀" for number in range(50000)], "ids": [1, -2]}
    writer = gguf.GGUFWriter(tmp_path / "theirs.gguf", "llama", endianess=order)
    writer.add_custom_alignment(alignment)
    for name in METADATA_DTYPES:
        writer.add_key_value(name, 1, gguf.GGUFValueType[name.upper()])
    for key, items in lists.items():
        writer.add_array(key, items)
    for name, array in arrays.items():
        writer.add_tensor(name, array.copy())
    finish(writer)

    tensors, metadata = tn.load(tmp_path / "theirs.gguf"), tn.load_metadata(tmp_path / "theirs.gguf", typed=True)
    assert described(tensors) == described(arrays)
    assert [(metadata[name].dtype.name, metadata[name].item()) for name in METADATA_DTYPES] == [
        (name, 1) for name in METADATA_DTYPES
    ]
    assert lists.items() <= tn.load_metadata(tmp_path / "theirs.gguf").items()
    tn.save(tensors, tmp_path / "ours.gguf", metadata=metadata, big_endian=order == gguf.GGUFEndian.BIG)
    assert (tmp_path / "ours.gguf").read_bytes() == (tmp_path / "theirs.gguf").read_bytes()


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("name", [*BLOCKS, "bfloat16"])
def test_blocks_cross_both_ways(name: str, version: int, tmp_path: Path) -> None:
    x = tn.tensor(np.random.default_rng(0).standard_normal((6, 512), np.float32)).astype(name)[::2, 256:]
    tn.save({"w": x}, tmp_path / "ours.gguf", version=version)
    (stored,) = gguf.GGUFReader(tmp_path / "ours.gguf").tensors
    assert (stored.name, stored.tensor_type.name.lower()) == ("w", name.replace("bfloat", "bf"))
    assert gguf.dequantize(stored.data, stored.tensor_type).tolist() == x.astype("float32").tolist()

    writer = gguf.GGUFWriter(tmp_path / "theirs.gguf", "llama")
    writer.add_tensor("w", stored.data, raw_dtype=stored.tensor_type)
    finish(writer)
    assert described(tn.load(tmp_path / "theirs.gguf")) == described({"w": x})
