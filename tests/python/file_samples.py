"""Small files, sound and faulty, made by hand. Run with a folder, it fills that with them as seeds for fuzzing."""

import io
import json
import pickle
import struct
import sys
import zipfile
from pathlib import Path
from unittest import mock


def safetensors(header, data=b"\0" * 8):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(**fields):
    return {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | fields


def string(text):
    return struct.pack("<Q", len(text)) + text


def gguf(keys=(), tensors=(), version=3, counts=None):
    header = struct.pack("<4sIQQ", b"GGUF", version, *(counts or (len(tensors), len(keys)))) + b"".join(
        [*keys, *tensors]
    )
    return header + b"\0" * (-len(header) % 32 + 64)


def key(name, form, *fields):
    return string(name) + struct.pack(f"<{form}", *fields)


def info(name=b"w", sizes=(2,), kind=0, offset=0):
    return key(name, f"I{len(sizes)}QIQ", len(sizes), *sizes, kind, offset)


def npy(descr="'<f4'", shape="(2,)", rest="'fortran_order': False", version=b"\1\0"):
    header = f"{{'descr': {descr}, 'shape': {shape}, {rest}}}".encode()
    return b"\x93NUMPY" + version + struct.pack("<H", len(header)) + header + b"\0" * 8


def npz(data=None, method=zipfile.ZIP_STORED, edits=(), names=("w.npy",), zip64_limit=zipfile.ZIP64_LIMIT):
    """Each edit is an offset in the directory's last entry, and the four bytes to put there."""
    buffer = io.BytesIO()
    with mock.patch("zipfile.ZIP64_LIMIT", zip64_limit), zipfile.ZipFile(buffer, "w", method) as archive:
        for name in names:
            archive.writestr(name, data or npy())
    archive = bytearray(buffer.getvalue())
    for offset, number in edits:
        struct.pack_into("<I", archive, archive.rindex(b"PK\1\2") + offset, number)
    return archive


DEFLATED, FLAGS, CHECKSUM, PACKED, SIZE, OFFSET = zipfile.ZIP_DEFLATED, 8, 16, 20, 24, 42
TWICE = json.dumps({"w": entry(), "v": entry(data_offsets=[8, 16])}).replace('"v"', '"w"').encode()
FAULTS = [
    (b"", "the file is empty"),
    (b"1,2,3\n4,5,6\n", "it is not safetensors"),
    (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    (struct.pack("<Q", 2**32 - 1) + b"{}", "truncated: it has 10 bytes"),
    (safetensors({"w": entry()}, b"\0" * 7), 'tensor "w": the file is truncated'),
    (safetensors({"w": entry()}, b"\0" * 9), "1 of its bytes belong to no tensor"),
    (safetensors({"w": entry(dtype="F8_E4M3")}), "[2] of F8_E4M3 takes 2 bytes, but its data_offsets are [0, 8]"),
    (
        safetensors({"w": entry(shape=[3])}),
        'tensor "w": [3] of float32 takes 12 bytes, but its data_offsets are [0, 8]',
    ),
    (safetensors({"w": entry(data_offsets=[8, 0])}), "data_offsets are [8, 0]"),
    (safetensors({"w": entry(shape=[2**40, 2**40])}), "overflows"),
    (safetensors({"w": entry(shape=[2**63])}), 'item 0 of its "shape" is not a size'),
    (safetensors({"w": entry(shape=[1, 2.0])}), 'item 1 of its "shape" is not a size'),
    (safetensors({"w": entry(shape=[1] * 33)}), "more than 32 items"),
    (safetensors(b'{"w": {"more": ' + b"[" * 2000), "nests more than 32 deep"),
    (safetensors({"w": entry(shape=2)}), 'it has no list "shape"'),
    (safetensors(b'{"w": {"shape": [1 2]}}'), "expected a comma or a closing bracket"),
    (safetensors({"w": None}), 'tensor "w": it has no dtype'),
    (safetensors({"w": entry(), "v": entry(data_offsets=[4, 12])}, b"\0" * 16), 'the tensors "w" and "v" overlap'),
    (safetensors(TWICE, b"\0" * 16), 'tensor "w": the name appears twice'),
    (safetensors({"w\0x": entry()}), "past a NUL"),
    (safetensors({"__metadata__": {"step": 1}}), 'key "step": its value is not a string'),
    (safetensors(b'{"\xff": 1}'), "not UTF-8"),
    (safetensors(b"{} x", b""), "invalid JSON at byte 11"),
    (safetensors(b'{"w": {"dtype": '), 'tensor "w": invalid JSON'),
    (b'{"architectures": ["Llama"]}', 'no "weight_map"'),
    (b'{"weight_map": {"w": "../b"}}', 'tensor "w": its shard "../b" is not within'),
    (b'{"weight_map": {"w": "/b"}}', 'its shard "/b" is not within'),
    (b'{"weight_map": {"w": "bad"}}', 'shard "bad": the file is truncated'),
    (gguf(version=1), "GGUF version 1 is not 2 or 3"),
    (gguf(counts=(2**60, 0)), "truncated"),
    (gguf([key(b"k", "IIQ", 9, 8, 2**60)]), 'key "k": the file is truncated'),
    (gguf([key(b"k", "IIQ", 9, 12, 2**61)]), 'key "k": the file is truncated'),
    (gguf([key(b"k", "IQ", 8, 2**64 - 1)]), 'key "k": the file is truncated'),
    (gguf([key(b"k", "I", 9) + struct.pack("<IQ", 9, 1) * 20]), "lists nest more than 16 deep"),
    (gguf([key(b"k", "I", 13)]), "13 is not a type of metadata"),
    (gguf([key(b"k", "IB", 7, 2)]), "2 is not a bool"),
    (gguf([key(b"k", "IB", 0, 2)] * 2), 'key "k": the name appears twice'),
    (gguf([key(b"general.alignment", "II", 4, 0)]), "not a uint32 above 0"),
    (gguf(tensors=[info(kind=21)]), 'tensor "w": its type 21 (iq3_s) is not supported'),
    (gguf(tensors=[info(kind=2**32 - 1)]), "(unknown) is not supported"),
    (gguf(tensors=[info(sizes=(16, 2), kind=8)]), 'tensor "w": rows of 16 do not divide into q8_0\'s blocks of 32'),
    (gguf(tensors=[info(sizes=(17,))]), 'tensor "w": the file is truncated'),
    (gguf(tensors=[info(sizes=(2**63,))]), "negative size"),
    (gguf(tensors=[info(offset=4)]), "4 is not an offset aligned to 32"),
    (gguf(tensors=[info(offset=2**64 - 32)]), "is not an offset"),
    (gguf(tensors=[info(), info(b"v")]), "overlap"),
    (gguf(tensors=[info(b"\xff")]), "the name is not UTF-8"),
    (npy(version=b"\4\0"), "npy version 4.0"),
    (npy("'|O'"), "the dtype '|O' is not supported"),
    (npy("[('a', '<f4')]"), "structured dtypes"),
    (npy(shape="(3,)"), "truncated: [3] of float32 takes 12 bytes, but 8 follow"),
    (npy(shape="(1,)"), "takes 4 bytes, but 8 follow"),
    (npy(shape="(-2,)"), "item 0 of its shape"),
    (npy(shape="(1 2)"), "item 1 of its shape"),
    (npy(shape=f"({2**64 + 2},)"), "item 0 of its shape"),
    (npy(shape=str((1,) * 33)), "more than 32 axes"),
    (npy(rest=""), "not a dict of descr, fortran_order and shape"),
    (npy(rest="'fortran_order': 1"), "not a bool"),
    (npz(b"\x80\2}", names=["archive/version", "archive/data.pkl"]), "it is a PyTorch pickle"),
    (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch pickle, in torch.save's legacy format"),
    (pickle.dumps({}), "it is a Python pickle"),
    (b"\n<!doctype html>", "it is a web page"),
    (npz(b"text", names=["notes"]), 'tensor "notes": it is not an npy array; load the other tensors with names='),
    (npy("'<U1'"), "it holds strings"),
    (gguf(tensors=[info(kind=40)]), "(nvfp4) is not supported"),
    (safetensors({"w": entry(dtype="F6_E2M3", data_offsets=[8])}), "not a beginning and an end"),
    (npz(method=zipfile.ZIP_BZIP2), 'tensor "w": zip\'s compression method 12'),
    (npz(edits=[(FLAGS, 1)]), "encrypted"),
    (npz()[:-12] + b"\0" + npz()[-11:], "more entries than it counts"),
    (npz()[:-12] + b"\2" + npz()[-11:], "directory is damaged"),
    (npz(edits=[(CHECKSUM, 0)]), "the checksum differs"),
    (npz(edits=[(OFFSET, 1)]), "not where the directory says"),
    (npz(edits=[(OFFSET, 0)], names=["a.npy", "b.npy"]), "overlap"),
    (npz(method=DEFLATED, edits=[(SIZE, 2**32 - 2)]), "cannot hold 4294967294"),
    (npz(method=DEFLATED, edits=[(SIZE, 20)]), "compressed data is damaged, or is not of 20 bytes"),
    (npz(method=DEFLATED, edits=[(PACKED, 9)]), "compressed data is damaged"),
]
TEXTS = key(b"texts", "IIQIQ", 9, 9, 1, 8, 2) + string(b"a") + string(b"")
SOUND = [
    safetensors({"__metadata__": {"k": "é"}, "w": entry(dtype="BOOL", shape=[2, 4], more=[{"a": [None, 1.5]}, []])}),
    gguf([key(b"general.alignment", "II", 4, 32), TEXTS], [info(b"v", (32,), 2), info(sizes=(2, 4), offset=32)]),
    struct.pack(">4sIQQQ1sIIQhQ1sIQIQ12xq", b"GGUF", 3, 1, 1, 1, b"k", 9, 3, 1, 5, 1, b"w", 1, 1, 27, 0, 7),
    npy("'>i2'", "(2, 2)", "'fortran_order': True"),
    npz(),
    npz(method=DEFLATED, names=["a.npy", "b.npy"], zip64_limit=0),
]

if __name__ == "__main__":
    for number, sample in enumerate([*SOUND, *(data for data, _ in FAULTS)]):
        (Path(sys.argv[1]) / f"seed-{number}").write_bytes(sample)
