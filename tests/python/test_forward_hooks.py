"""Hooks on a module's calls."""

import copy

import pytest

import tenuto as tn
from tenuto import nn

X = tn.tensor([1.0, -2.0])


class Scale(nn.Module):
    def forward(self, x, by=1):
        return x * by


def test_hooks_run_in_order_and_may_replace_values():
    module, seen = Scale(), []
    module.register_forward_hook(lambda _, arguments, output: output + 1)
    module.register_forward_hook(lambda own, arguments, output: seen.append((own, output.tolist())), prepend=True)
    module.register_forward_pre_hook(lambda _, arguments: arguments[0] * 10)
    with module.register_forward_pre_hook(lambda _, arguments, keywords: (arguments, {"by": 3}), with_kwargs=True):
        assert module(X).tolist() == [31, -59]
    assert module(X, by=2).tolist() == copy.deepcopy(module)(X, by=2).tolist() == [21, -39]
    assert seen[0] == (module, [30, -60])
    with pytest.raises(TypeError, match="callable"):
        module.register_forward_hook(None)


def test_a_hook_may_remove_itself():
    module = Scale()
    handle = module.register_forward_hook(lambda _, arguments, output: (handle.remove(), -output)[1])
    assert [module(X).tolist() for _ in range(2)] == [[-1, 2], [1, -2]]
    handle.remove()


@pytest.mark.parametrize("where", ["part", "whole", "compiled"])
def test_a_compiled_module_notices_them(where):
    model, kept = nn.Sequential(Scale(), nn.ReLU()), {}
    compiled = tn.compile(model)
    hooked = {"part": model[1], "whole": model, "compiled": compiled}[where]
    assert compiled(X).tolist() == [1, 0]
    handles = [
        hooked.register_forward_pre_hook(lambda _, arguments: -arguments[0]),
        hooked.register_forward_hook(lambda _, arguments, output: kept.__setitem__("output", output)),
    ]
    for factor in (1, 2, 3):
        assert compiled(X * factor).tolist() == kept["output"].tolist() == [0, 2 * factor]
    handles[0].remove()
    assert compiled(X).tolist() == [1, 0]


def test_the_parts_of_a_transformers_layer_are_called():
    layer, shapes = nn.TransformerEncoderLayer(4, 2, 6), []
    layer.linear1.register_forward_hook(lambda _, arguments, output: shapes.append(output.shape))
    layer(tn.zeros(3, 4))
    assert shapes == [(3, 6)]
