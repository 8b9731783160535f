"""The scaler and the checks of probabilities, which on a GPU do not wait for it."""

import subprocess
import sys

CODE = """
import math, tenuto as tn
weights = [tn.nn.Parameter(tn.ones(size, device="cuda")) for size in (1, 5)]
optimizer, scaler = tn.optim.SGD(weights, lr=0.25), tn.amp.GradScaler(init_scale=4)

def step(size):
    optimizer.zero_grad(set_to_none=False)
    scaler.scale(weights[0].sum() + weights[1].sum() * size).backward()
    scaler.step(optimizer)
    scaler.update()

for size in (1.0, math.inf, 1.0):
    step(size)
print(weights[0].item(), weights[1].tolist()[4], scaler.get_scale())

x, p = tn.full((2,), 7.0, device="cuda"), tn.tensor([0.5, -1], device="cuda")
x.bernoulli_(p)
try:
    x.tolist()
except tn.ArgumentError as error:
    print(str(error).split(": ")[1].split(";")[0], x.tolist())
"""


def test_an_overflow_skips_the_step_and_a_bad_probability_is_reported(emulated):
    assert subprocess.check_output([sys.executable, "-c", CODE], text=True, env=emulated).splitlines() == [
        "0.5 0.5 2.0",
        "a probability is below 0, above 1 or NaN [7.0, 7.0]",
    ]


AS_ON_THE_CPU = """
import math, pytest, tenuto as tn

def trial(device):
    tn.manual_seed(0)
    x = tn.nn.Parameter(tn.nn.init.uniform_(tn.empty(3, device=device), 1, 2))
    optimizer, scaler = tn.optim.SGD([x], lr=0.25), tn.amp.GradScaler(init_scale=4)

    @tn.compile
    def step(sizes):
        optimizer.zero_grad()
        scaler.scale((x * sizes).sum()).backward()
        scaler.step(optimizer)
        scaler.update()

    for size in (1, math.nan, 1):
        step(tn.tensor([1.0, size, 1], device=device))
    return [*x.tolist(), scaler.get_scale()]

assert trial("cuda") == pytest.approx(trial("cpu"))
print(trial("cuda")[3])
"""


def test_an_initializer_and_a_compiled_scaler_do_as_on_the_cpu(emulated):
    assert subprocess.check_output([sys.executable, "-c", AS_ON_THE_CPU], text=True, env=emulated) == "2.0\n"
