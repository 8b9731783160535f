"""A product keeps a packed copy of a weight that does not change. No way of changing it may leave that copy stale."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import tenuto as tn

CALLS = 6  # more than it takes for a copy to be kept
SHAPE = (96, 80)


def integers(shape, seed):
    """Their products are exact in any order."""
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(np.float32)


X = integers((9, SHAPE[1]), 0)


def check(product, weight):
    """Reads the weight through a copy, since an export would end the keeping."""
    expected = X @ (weight.detach() + 0).to_numpy().T
    for _ in range(CALLS):
        np.testing.assert_array_equal(product(tn.tensor(X), weight).detach().to_numpy(), expected)
    return expected


def eager():
    return lambda x, weight: tn.linear(x, weight)


def graph_of_input():
    return tn.compile(lambda x, weight: tn.linear(x, weight))


def graph_of_captured():
    graphs = {}

    def product(x, weight):
        return graphs.setdefault(id(weight), tn.compile(lambda x: tn.linear(x, weight)))(x)

    return product


def step(weight, is_compiled):
    optimizer = tn.optim.SGD([weight.requires_grad_()], lr=1)

    def train():
        optimizer.zero_grad()
        weight.sum().backward()
        optimizer.step()

    (tn.compile(train) if is_compiled else train)()


def through_dlpack(weight):
    np.from_dlpack(weight)[3] += 1


def through_buffer(weight):
    with memoryview(weight) as view:
        view[5, 7] = 9


def from_another_thread(weight):
    thread = threading.Thread(target=weight.add_, args=(1,))
    thread.start()
    thread.join()


def load_state(weight):
    module = tn.nn.Module()
    module.register_buffer("weight", weight)
    module.load_state_dict({"weight": tn.ones(SHAPE)})


WRITES = {
    "in place": lambda w: w.mul_(2),
    "fill": lambda w: w.fill_(1),
    "copy": lambda w: w.copy_(tn.ones(SHAPE)),
    "one element": lambda w: w.__setitem__((95, 79), 11),
    "a view": lambda w: w.T[3].add_(1),
    "a detached alias": lambda w: w.detach().add_(1),
    "a mask": lambda w: w.__setitem__(w > 0, 7),
    "positions": lambda w: w.__setitem__(tn.tensor([1, 50]), 7),
    "a product's result": lambda w: tn.matmul(tn.ones(96, 8), tn.ones(8, 80), out=w),
    "a graph": lambda w: tn.compile(lambda each: each.add_(1))(w),
    "an optimizer": lambda w: step(w, False),
    "an optimizer in a graph": lambda w: step(w, True),
    "a state": load_state,
    "another thread": from_another_thread,
    "DLPack": through_dlpack,
    "a buffer": through_buffer,
    "NumPy": lambda w: np.asarray(w).__imul__(2),
}


@pytest.mark.parametrize("make_product", [eager, graph_of_input, graph_of_captured])
@pytest.mark.parametrize("write", WRITES)
def test_a_write_is_seen(write, make_product):
    product, weight = make_product(), tn.tensor(integers(SHAPE, 1))
    before = check(product, weight)
    WRITES[write](weight)
    assert (check(product, weight) != before).any()


def wrapped():
    array = integers(SHAPE, 1)
    return tn.from_numpy(array), array


def wrapped_read_only():
    array = integers(SHAPE, 1)
    view = array.view()
    view.flags.writeable = False
    return tn.from_numpy(view), array


def exported():
    weight = tn.tensor(integers(SHAPE, 1))
    return weight, np.from_dlpack(weight[4:6])


@pytest.mark.parametrize("make_product", [eager, graph_of_input, graph_of_captured])
@pytest.mark.parametrize("share", [wrapped, wrapped_read_only, exported])
def test_a_write_from_outside_is_seen(share, make_product):
    product, (weight, array) = make_product(), share()
    before = check(product, weight)
    array += 1
    assert (check(product, weight) != before).any()


def test_a_mapped_weight_can_be_written(tmp_path):
    tn.save({"w": tn.tensor(integers(SHAPE, 1))}, tmp_path / "w.safetensors")
    weight = tn.load(tmp_path / "w.safetensors", mmap=True)["w"]
    before = check(eager(), weight)
    assert (check(eager(), weight.add_(1)) != before).any()


def test_a_graph_that_writes_the_weight_between_its_products():
    @tn.compile
    def twice(x, weight):
        first = tn.linear(x, weight)
        weight[0] += 1
        return first, tn.linear(x, weight)

    values = integers(SHAPE, 1)
    weight = tn.tensor(values)
    for _ in range(CALLS):
        check(eager(), weight)
        first, second = twice(tn.tensor(X), weight)
        np.testing.assert_array_equal(first.to_numpy(), X @ values.T)
        values[0] += 1
        np.testing.assert_array_equal(second.to_numpy(), X @ values.T)


def test_a_new_weight_in_the_memory_of_an_old_one():
    product = graph_of_input()
    for seed in range(4):
        check(product, tn.tensor(integers(SHAPE, seed)))


def test_views_of_one_storage_do_not_share_a_copy():
    whole = tn.tensor(integers((160, 160), 1))
    views = [whole[:80, :80], whole[80:, :80], whole[:80, :80].T, whole[::2, :80], whole[:96, 80:], whole[:70, :80]]
    for view in views * 3:
        check(eager(), view)
        check(eager(), view)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_the_bits_depend_on_neither_the_copy_nor_the_threads(dtype):
    x, weight, threads = tn.randn(70, 1100).astype(dtype), tn.randn(200, 1100).astype(dtype), tn.get_num_threads()
    first = tn.linear(x, weight)
    try:
        for call in range(CALLS):
            tn.set_num_threads(1 + call % 3)
            assert (tn.linear(x, weight) == first).all()
    finally:
        tn.set_num_threads(threads)


def test_threads_share_a_copy_that_is_trimmed_meanwhile():
    weight = tn.tensor(integers((512, SHAPE[1]), 1))
    x, expected, wrong = tn.tensor(X), tn.tensor(X @ integers((512, SHAPE[1]), 1).T), []

    def multiply():
        wrong.extend(call for call in range(300) if (tn.linear(x, weight) != expected).any())

    threads = [threading.Thread(target=multiply) for _ in range(3)]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        tn.trim_memory()
    assert not wrong


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_child_of_a_fork_has_its_own_copy():
    weight = tn.tensor(integers(SHAPE, 1))
    before = check(eager(), weight)
    if not (child := os.fork()):
        status = 1
        try:
            check(eager(), weight)
            check(eager(), weight.add_(1))
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    np.testing.assert_array_equal(check(eager(), weight), before)


MEASURE = """
import tenuto as tn

def resident():
    return 1024 * int(next(line for line in open("/proc/self/status") if "VmRSS" in line).split()[1])

def report():
    print(round((resident() - before) / size))

x, weight = tn.ones(8, 2048), tn.ones(2048, 2048)
size, compiled = weight.nbytes, tn.compile(lambda x: tn.linear(x, weight))
tn.linear(x, weight)
before = resident()
for _ in range(6):  # as in training
    tn.linear(x, weight), x @ weight, weight.add_(1)
report()
for _ in range(16):
    compiled(x)
report()
for _ in range(16):
    tn.linear(x, weight), x @ weight
report()
tn.trim_memory()
report()
for _ in range(16):
    tn.linear(x, weight)
report()
del weight, compiled
tn.trim_memory()
report()
"""


@pytest.mark.parametrize(("megabytes", "copies"), [("100", [0, 1, 1, 0, 1, -1]), ("8", [0, 0, 0, 0, 0, -1])])
def test_how_many_copies_there_are(megabytes, copies):
    environment = {**os.environ, "TENUTO_CACHE_MB": megabytes, "TENUTO_NUM_THREADS": "2"}
    output = subprocess.run(
        [sys.executable, "-c", MEASURE], env=environment, capture_output=True, text=True, check=True
    )
    assert list(map(int, output.stdout.split())) == copies
