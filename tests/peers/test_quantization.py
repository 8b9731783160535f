"""The block formats beside the gguf package, which lacks only Q8_1 and Q8_K."""

import gguf
import numpy as np
import pytest

import tenuto as tn

ROUNDED = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "mxfp4"]
SEARCHED = ["q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "iq4_nl", "iq4_xs"]


def theirs(name):
    return gguf.GGMLQuantizationType[name.upper()]


@pytest.mark.parametrize("name", ROUNDED + SEARCHED)
def test_any_bytes_expand_to_the_same_bits(name):
    dtype = getattr(tn, name)
    assert (dtype.block_length, dtype.itemsize) == gguf.GGML_QUANT_SIZES[theirs(name)]
    blocks = np.random.default_rng(1).integers(0, 256, (500, 8 * dtype.itemsize), np.uint8)
    if name == "mxfp4":
        blocks[:, :: dtype.itemsize] %= 255  # the standard's NaN, which the package takes for a number
    with np.errstate(invalid="ignore", over="ignore"):
        expected = gguf.dequantize(blocks, theirs(name))
    ours = tn.from_blocks(tn.from_numpy(blocks), dtype).astype(tn.float32).to_numpy()
    is_number = ~np.isnan(expected)
    assert np.array_equal(~np.isnan(ours), is_number)
    assert np.array_equal(ours.view(np.uint32)[is_number], expected.view(np.uint32)[is_number])


@pytest.mark.parametrize("name", ROUNDED)
def test_the_types_that_it_can_quantize_get_the_same_bytes(name):
    values = np.random.default_rng(2).standard_t(4, (300, 512)).astype(np.float32)
    assert np.array_equal(
        tn.from_numpy(values).astype(name).to_blocks().to_numpy(), gguf.quantize(values, theirs(name))
    )
