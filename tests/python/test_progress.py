"""Watching and cancelling long work on a model."""

import signal

import pytest

import tenuto as tn
from tests.support.embedders import write_embedder


def test_each_task_reports_its_start_and_its_end(tmp_path):
    reports = []
    with tn.progress(lambda *report: reports.append(report)):
        embedder = tn.Embedder.load(write_embedder(tmp_path))
        with tn.progress(lambda *_: embedder.embed(["a report may use the library"])):
            embedder.embed(["the cat"])
        embedder.embed(["the cat", "a dog"])
    embedder.embed(["the cat"])
    assert [reports[0], *reports[-3:]] == [("load", 0, 3), ("load", 3, 3), ("embed", 0, 2), ("embed", 2, 2)]


def test_an_exception_cancels_the_call(tmp_path):
    with tn.progress(lambda *_: 1 / 0), pytest.raises(ZeroDivisionError):
        tn.Embedder.load(write_embedder(tmp_path))


def test_a_signal_interrupts_the_call(tmp_path):
    embedder, texts, reports = tn.Embedder.load(write_embedder(tmp_path)), ["a dog, " * 8] * 100_000, []

    def start_timer(task, done, total):
        reports.append(done)
        signal.setitimer(signal.ITIMER_REAL, 0.001)

    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with tn.progress(start_timer), pytest.raises(KeyboardInterrupt):
            embedder.embed(texts)
    finally:
        signal.signal(signal.SIGALRM, handler)
    assert reports[-1] < len(texts)
