"""Programs that were written for PyTorch run with only their imports changed, and learn as they do there.

Each has build(), which makes its model, and train(model), which returns the losses.
"""

import re
from pathlib import Path

import pytest

import tenuto as tn

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.py"))


def loaded(source, path):
    names = {"__name__": path.stem}
    exec(compile(source, path, "exec"), names)
    return names


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_its_losses_follow_pytorchs(path):
    source = path.read_text()
    changed = re.sub(r"^import torch$", "import tenuto as torch", source, flags=re.MULTILINE)
    changed = re.sub(r"^(import|from) torch\b", r"\1 tenuto", changed, flags=re.MULTILINE)
    theirs, own = loaded(source, path), loaded(changed, path)
    their_model, own_model = theirs["build"](), own["build"]()
    assert isinstance(own_model, tn.nn.Module)
    own_model.load_state_dict({key: tn.tensor(value.numpy()) for key, value in their_model.state_dict().items()})
    expected = theirs["train"](their_model)
    assert expected[-1] < 0.9 * expected[0]
    assert own["train"](own_model) == pytest.approx(expected, rel=2e-3)
