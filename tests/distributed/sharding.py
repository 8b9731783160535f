"""Trains with a sharded optimizer up to a step, and prints the losses: sharding.py CHECKPOINT STEP [DEVICE]."""

import os
import sys

import numpy as np
import pytest

import tenuto as tn
from tenuto import mpi, nn

RANK, SIZE = mpi.rank(), mpi.size()
PATH, LAST_STEP, DEVICE = sys.argv[1], int(sys.argv[2]), (*sys.argv, "cpu")[3]

tn.manual_seed(0)
model = nn.Sequential(nn.Linear(6, 20), nn.Tanh(), nn.Linear(20, 20), nn.Tanh(), nn.Linear(20, 1).to("float64")).to(
    DEVICE
)
inputs = tn.randn(12, 6)[RANK::SIZE].to(DEVICE)
parameters = list(model.parameters())
optimizer = tn.optim.AdamW(parameters[:4], lr=0.01)
mpi.shard_optimizer(optimizer)
optimizer.add_param_group({"params": parameters[4:], "lr": 0.02})
first_step = nn.load_checkpoint(PATH, model, optimizer, counters="step")["step"] if os.path.exists(PATH) else 0


def step():
    optimizer.zero_grad()
    loss = (model(inputs)[:, 0] - inputs.sum(axis=1)).square().mean()
    mpi.backward(loss, parameters)
    optimizer.step()
    return mpi.all_reduce(loss, "mean")


compiled_step = tn.compile(step)
for number in range(first_step, LAST_STEP):
    loss = float(compiled_step() if number % 3 else step())
    if RANK == 0:
        print(loss, flush=True)
    if number == int(os.environ.get("FATAL_STEP", -1)) and RANK == SIZE - 1:
        os.kill(os.getpid(), 9)
    nn.save_checkpoint(PATH, model, optimizer, step=number + 1)

kept = tn.tensor([len(optimizer.state[each]) > 0 for each in parameters])
assert mpi.all_reduce(kept).tolist() == [1] * len(parameters)
assert kept.any()

state = optimizer.state_dict()
assert all(float(state["state"][i]["step"]) == LAST_STEP for i in range(len(parameters)))
squares = state["state"][2]["exp_avg_sq"].to("cpu")
assert squares.min() > 0
np.testing.assert_array_equal(mpi.broadcast(squares), squares)
optimizer.load_state_dict(state)

with pytest.raises((tn.Error, OSError), match="missing"):
    nn.save_checkpoint(f"{PATH}.missing/run", model, optimizer)
if SIZE > 1:
    with pytest.raises(ValueError, match="which every rank saves"):
        mpi.barrier() if RANK else nn.save_checkpoint(PATH, model, optimizer)

    def uneven_step():
        for number, each in enumerate(parameters):
            each.grad = tn.ones_like(each) if RANK or number else None
        optimizer.step()

    before = [each.tolist() for each in parameters]
    for function in (uneven_step, tn.compile(uneven_step)):
        with pytest.raises(tn.Error, match="rank 0 has gradients for 5 sharded parameters"):
            function()
        assert [each.tolist() for each in parameters] == before
    (compiled_step if RANK else step)()
