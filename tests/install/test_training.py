"""The training examples, on tiny generated data. A run that one language saved goes on, bit for bit, in the others."""

import gzip
import json
import re
import runpy
import struct
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import tenuto as tn
from tenuto import nn, optim

EXAMPLES = Path(__file__).parents[2] / "examples"
MANIFEST = EXAMPLES.parent / "bindings/rust/Cargo.toml"
PERL = ["perl", EXAMPLES / "perl/fashion.pl"]
RUST = ["cargo", "run", "-q", "--offline", f"--manifest-path={MANIFEST}", "--example=fashion", "--"]
PYTHON = [sys.executable, EXAMPLES / "python/transformer.py"]

LABELS = np.arange(150, dtype=np.uint8) % 3
IMAGES = np.random.default_rng(0).integers(0, 100, (150, 8, 8), np.uint8)
IMAGES[np.arange(150), 2 * LABELS] = 255


def write_idx(folder):
    for name, array in {"images-idx3": IMAGES, "labels-idx1": LABELS}.items():
        data = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()
        (folder / f"train-{name}-ubyte.gz").write_bytes(gzip.compress(data))
        (folder / f"t10k-{name}-ubyte").write_bytes(data)


def run(command, folder, checkpoint, **options):
    """Returns the output, and the losses as the curve has them."""
    options |= {"curve": folder / "loss.svg", "checkpoint": folder / checkpoint}
    flags = [str(word) for name, value in options.items() for word in (f"--{name}", value)]
    output = subprocess.check_output([*command, *flags])
    points = ElementTree.parse(folder / "loss.svg").find("{*}polyline").get("points").split()
    return output, [320 - float(point.split(",")[1]) for point in points]


def contents(path):
    return {key: tensor.numpy().tobytes() for key, tensor in tn.load(path).items()}


def an_epoch_in_python(path):
    def stage(inputs, outputs):
        return nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2)

    head = nn.Flatten(), nn.Linear(128, 128), nn.ReLU(), nn.Dropout(0.1), nn.Linear(128, 3)
    model = nn.Sequential(*stage(1, 16), *stage(16, 32), *head)
    optimizer = optim.AdamW(model.parameters(), lr=2e-3)
    schedule = optim.lr_scheduler.StepLR(optimizer, 1, 0.3)
    batches = nn.Batches([tn.tensor(IMAGES).unsqueeze(1), tn.tensor(LABELS).long()], 64)
    batches.step = nn.load_checkpoint(path, model, optimizer, counters=["step"])["step"]
    for images, labels in batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images / 255), labels).backward()
        optimizer.step()
    schedule.step()
    nn.save_checkpoint(path, model, optimizer, step=batches.step)


def test_the_convolutional_network_goes_from_rust_to_python_to_perl_and_back(tmp_path):
    write_idx(tmp_path)
    whole, losses = run(PERL, tmp_path, "whole", data=tmp_path, epochs=4)
    assert len(losses) == 12
    assert losses[-1] < losses[0] / 2

    run(RUST, tmp_path, "relay", data=tmp_path, epochs=1)
    an_epoch_in_python(tmp_path / "relay")
    run(PERL, tmp_path, "relay", data=tmp_path, epochs=3)
    relay, losses = run(RUST, tmp_path, "relay", data=tmp_path, epochs=4)
    assert len(losses) == 3
    assert contents(tmp_path / "relay") == contents(tmp_path / "whole")
    last = rb"\[#{30}\] step 12/12, loss [\d.]+, epoch 4, test accuracy ([\d.]+)%\n"
    assert re.search(last, relay)[1] == re.search(last, whole)[1]


def test_the_convolutional_network_trains_on_two_ranks(tmp_path):
    write_idx(tmp_path)
    output, losses = run(["mpirun", "-n", "2", *PERL], tmp_path, "shared", data=tmp_path, epochs=4)
    assert output.count(b"test accuracy") == 4
    assert len(losses) == 12
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize("command", [PERL, RUST], ids=["perl", "rust"])
@pytest.mark.parametrize("name", ["train-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte"])
def test_a_truncated_file_is_named(command, name, tmp_path):
    write_idx(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-9])
    result = subprocess.run([*command, "--data", tmp_path], capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode
    assert result.stderr.startswith(f"{tmp_path / name}: ")


def test_the_transformer_goes_from_c_to_python_and_back(tmp_path):
    text = tmp_path / "text"
    text.write_text("".join(f"{number} and {number} make {2 * number}. " for number in range(120)))
    c = runpy.run_path(EXAMPLES / "demo.py")["c_program"](EXAMPLES / "c/transformer.c", tmp_path / "transformer")
    whole, losses = run([*PYTHON, text], tmp_path, "whole", steps=5, write=9)
    assert losses[-1] < 0.95 * losses[0]

    for command, steps in [(c, 1), (PYTHON, 3), (c, 5)]:
        relay, losses = run([*command, text], tmp_path, "relay", steps=steps, write=9)
    assert len(losses) == 2
    assert contents(tmp_path / "relay") == contents(tmp_path / "whole")
    assert relay[-12:] == whole[-12:]


def write_llama(folder, **settings):
    """A random model of two blocks, whose tokens are ASCII's characters."""
    tn.manual_seed(1)
    attention = {"q": (64, 64), "k": (32, 64), "v": (32, 64), "o": (64, 64)}
    mlp = {"gate": (96, 64), "up": (96, 64), "down": (64, 96)}
    weights = {"embed_tokens": tn.randn(128, 64) / 8, "norm": tn.ones(64)}
    for block in ("layers.0", "layers.1"):
        weights |= {f"{block}.{name}_layernorm": tn.ones(64) for name in ("input", "post_attention")}
        for part, shapes in {"self_attn": attention, "mlp": mlp}.items():
            weights |= {f"{block}.{part}.{name}_proj": tn.randn(*shape) / 8 for name, shape in shapes.items()}
    tn.save({f"model.{key}.weight": x.astype("bfloat16") for key, x in weights.items()}, folder / "model.safetensors")
    settings |= {"num_hidden_layers": 2, "num_attention_heads": 4, "rms_norm_eps": 1e-5, "rope_theta": 1e4}
    (folder / "config.json").write_text(json.dumps(settings))
    characters = {"type": "BPE", "vocab": {chr(i): i for i in range(128)}, "merges": []}
    (folder / "tokenizer.json").write_text(json.dumps({"model": characters, "decoder": {"type": "Fuse"}}))
    (folder / "text").write_text("".join(f"{number} and {number} make {2 * number}. " for number in range(40)))
    return [sys.executable, EXAMPLES / "python/lora.py", folder, folder / "text"]


def test_lora_learns_saves_only_its_adapters_and_resumes(tmp_path):
    command, options = write_llama(tmp_path), {"context": 32, "lr": 0.02, "write": 5}
    whole, losses = run(command, tmp_path, "whole", steps=20, **options)
    assert losses[-1] < 0.8 * losses[0]
    assert {key.split(".")[-1] for key in contents(tmp_path / "whole") if key.startswith("layers.")} == {"down", "up"}

    run(command, tmp_path, "relay", steps=7, **options)
    relay, losses = run(command, tmp_path, "relay", steps=20, **options)
    assert len(losses) == 13
    assert contents(tmp_path / "relay") == contents(tmp_path / "whole")
    assert relay[-14:] == whole[-14:]


def test_lora_names_a_setting_that_it_has_no_code_for(tmp_path):
    result = subprocess.run(write_llama(tmp_path, hidden_act="gelu"), capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode
    assert "its hidden_act is gelu" in result.stderr
