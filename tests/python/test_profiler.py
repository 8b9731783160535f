import json
import threading
import time

import pytest

import tenuto as tn


def rows_of(profile):
    return {(row.name, row.is_backward): row for row in profile.rows()}


def test_calls_and_bytes_forward_and_backward():
    x = tn.ones(1000, requires_grad=True)
    optimizer, compiled = tn.optim.SGD([x], lr=0.1), tn.compile(lambda y: y.cos().cos())
    with tn.profiler.profile() as profile:
        (x.exp() + x.exp()).sum().backward()
        optimizer.step()
        compiled(x.detach())
    x.exp()
    rows = rows_of(profile)
    assert {key: (row.calls, row.bytes) for key, row in rows.items() if not key[1]} == {
        ("exp", False): (2, 16000),
        ("add", False): (1, 12000),
        ("sum", False): (1, 4004),
        ("optimizer_step", False): (1, 4000),
        ("a graph", False): (1, 8000),
    }
    assert rows["exp", True].calls == 2
    assert rows["exp", True].bytes >= 16000
    assert len(profile.key_averages().table(row_limit=2).splitlines()) == 3
    assert str(profile).splitlines()[1].startswith(profile.rows()[0].name)


def test_inner_calls_take_their_time_from_the_outer_and_nest_in_the_trace(tmp_path):
    def backward(_, grad):
        time.sleep(0.02)
        return grad.neg()

    methods = {"forward": staticmethod(lambda _, x: x), "backward": staticmethod(backward)}
    slow = type('Slow "one"', (tn.autograd.Function,), methods)
    with tn.profiler.profile() as profile:
        slow.apply(tn.ones(1, requires_grad=True)).backward()
        thread = threading.Thread(target=lambda: tn.zeros(1))
        thread.start()
        thread.join()
    outer, inner = profile.rows()[0], rows_of(profile)["negative", False]
    assert (outer.name, outer.is_backward) == ('Slow "one"', True)
    assert outer.seconds >= 0.02
    assert outer.own_seconds == pytest.approx(outer.seconds - inner.seconds, abs=1e-12)

    profile.export_chrome_trace(tmp_path / "trace.json")
    events = {event["name"]: event for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]}
    outer, inner = events['Slow "one"'], events["negative"]
    assert (outer["ph"], outer["cat"], inner["args"]) == ("X", "backward", {"bytes": 8})
    assert outer["ts"] + 20000 <= inner["ts"] <= outer["ts"] + outer["dur"]
    assert inner["tid"] == outer["tid"] != events["zeros"]["tid"]


def test_misuse(tmp_path):
    with pytest.raises(tn.ArgumentError, match="has not been started"):
        tn.profiler.profile().table()
    with tn.profiler.profile() as profile:
        with pytest.raises(tn.BusyError, match="another profile is running"):
            tn.profiler.profile().start()
        with pytest.raises(tn.BusyError, match="still running"):
            profile.rows()
        with pytest.raises(tn.ShapeError, match="add"):
            tn.ones(2) + tn.ones(3)
    with pytest.raises(FileNotFoundError, match="profile_save_trace"):
        profile.export_chrome_trace(tmp_path / "missing" / "trace.json")
    tn.profiler.profile().start()  # which stops as it is freed
    with tn.profiler.profile() as empty:
        pass
    assert empty.rows() == []
