"""A long product can be cancelled between its rounds, unless it writes to a tensor that exists."""

import signal

import pytest

import tenuto as tn


@pytest.fixture(autouse=True)
def one_thread():
    threads = tn.get_num_threads()
    tn.set_num_threads(1)
    yield
    tn.set_num_threads(threads)


@pytest.fixture(autouse=True)
def interruptible():
    """A process that was started in the background ignores the signal."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


class StopError(Exception):
    pass


def stop(task, done, total):
    raise StopError(task)


def ones(dtype):
    """The smallest whose product has several rounds."""
    return tn.ones(1, 4096, dtype=dtype).expand(4096, 4096), tn.ones(4096, 1024, dtype=dtype)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float64", "int32"])
@pytest.mark.parametrize("wrap", [lambda function: function, tn.compile])
def test_a_signal_stops_a_product(dtype, wrap):
    a, b = ones(dtype)
    product, reports = wrap(lambda a, b: a @ b), []

    def report(task, done, total):
        reports.append((task, done, total, (b[0] + 1).sum().item()))
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt), tn.progress(report):
        product(a, b)
    [(task, done, total, sum_meanwhile)] = reports
    assert (task, done, sum_meanwhile) == ("multiply", 0, 2048)
    assert total > 1
    assert b.add_(1)[0, 0] == 2  # it is locked no longer


def test_a_signal_that_comes_midway():
    a, b = ones("float32")
    earlier = signal.signal(signal.SIGALRM, lambda *_: stop("alarm", 0, 0))
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.03)
        with (
            pytest.raises(StopError),
            tn.progress(lambda task, done, total: done == total and pytest.fail("it ran to its end")),
        ):
            tn.matmul(a.expand(8, 4096, 4096), b)
    finally:
        signal.signal(signal.SIGALRM, earlier)


@pytest.mark.parametrize("wrap", [lambda function: function, tn.compile])
def test_a_product_that_writes_to_a_tensor_runs_to_its_end(wrap):
    (a, b), c = ones("bfloat16"), tn.zeros(4096, 1024, dtype="bfloat16")
    with tn.progress(stop):
        wrap(lambda c: tn.matmul(a, b, out=c))(c)
    assert (c == 4096).all()
