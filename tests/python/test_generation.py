"""Sampling, streaming, batches and the reuse of caches."""

import itertools
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenuto as tn
from tests.support.language_models import END, START, TOKENS, Tiny, write_scripted
from tests.support.vocabularies import PIECES, sentence_piece

GREEDY = {"temperature": 0, "ignore_end": True, "max_tokens": 12}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tn.LanguageModel.load(Tiny("gemma3_text", tmp_path_factory.mktemp("model")).folder)


def saying(folder, ids, size=END + 1, **options):
    """A model that follows each of the ids with the next."""
    table = np.zeros((size, size))
    for earlier, later in itertools.pairwise(ids):
        table[earlier, later] = 100
    return tn.LanguageModel.load(write_scripted(folder, table, **options))


def test_only_whole_characters_are_streamed(tmp_path):
    ids = [*">é🎻".encode(), START, len(TOKENS), *b"A\xe2\x82B\xf1", END]
    model = saying(tmp_path, ids, len(TOKENS) + 1)
    stream = model.stream(">")
    assert stream.finish_reason is None
    assert list(stream) == ["é", "🎻", "A", "\ufffdB", "\ufffd"]
    assert (stream.text, stream.ids, stream.finish_reason) == (model.generate(">"), ids[1:], "end")
    assert model.generate("") == model.generate("<|start|>") == "A\ufffdB\ufffd"
    assert model.generate(">", stop="<|start|>") == "é🎻"


@pytest.mark.parametrize(
    ("options", "pieces", "reason"),
    [
        ({"stop": "cd"}, ["a", "b"], "stop"),
        ({"stop": ["bcX", "é"]}, ["a", "bcd", " the"], "stop"),
        ({"stop": ["abcd t!", "th"]}, ["abcd "], "stop"),
        ({"stop": "eé!"}, ["a", "b", "c", "d", " th", "eé"], "end"),
        ({"stop": "bcd", "max_tokens": 3}, ["a", "bc"], "length"),
        ({"max_tokens": 0}, [], "length"),
    ],
)
def test_no_part_of_a_stop_string_is_shown(tmp_path, options, pieces, reason):
    stream = saying(tmp_path, [*b">abcd", TOKENS.index("Ġthe"), *"é".encode(), END]).stream(">", **options)
    assert (list(stream), stream.finish_reason) == (pieces, reason)


def test_sentence_piece_keeps_a_continuations_space_and_drops_an_answers(tmp_path):
    ids = [PIECES.index(each) for each in ["<0xA9>", "▁cat", "<s>", "▁c", "<0xC3>", "<0xA9>"]]
    model = saying(tmp_path, ids, len(PIECES), tokenizer=sentence_piece(), template="{{ messages[0].content }}")
    assert list(model.stream("é", max_tokens=6)) == [" cat", " c", "é", " cat"]
    assert model.chat([{"role": "user", "content": "é"}], max_tokens=3) == "cat c"


@pytest.fixture(scope="module")
def dice(tmp_path_factory):
    table = np.full((len(TOKENS), len(TOKENS)), -1e4)
    table[:, list(b"abcd")] = np.log([1, 4, 2, 3])
    return tn.LanguageModel.load(write_scripted(tmp_path_factory.mktemp("dice"), table))


@pytest.mark.parametrize(
    ("options", "shares"),
    [
        ({}, [1, 4, 2, 3]),
        ({"temperature": 0.5, "top_k": 3}, [0, 16, 4, 9]),
        ({"top_p": 0.6}, [0, 4, 0, 3]),
        ({"min_p": 0.6, "repetition_penalty": 2}, [0, 2, 2, 3**0.5]),
        ({"repetition_penalty": 2, "penalty_window": 2, "presence_penalty": 9}, [1, 2, 2, 3]),
        ({"temperature": 1e-300}, [0, 1, 0, 0]),
    ],
)
def test_sampling_has_the_right_distribution(dice, options, shares):
    options = {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0} | options
    counts = Counter(dice.generate(["dbb"] * 2000, max_tokens=1, seed=1, **options))
    assert set(counts) == set(itertools.compress("abcd", shares))
    np.testing.assert_allclose([counts[each] / 2000 for each in "abcd"], np.divide(shares, sum(shares)), atol=0.035)


def test_frequency_counts_each_time_and_presence_once(dice):
    assert dice.generate("b", temperature=0, max_tokens=6, frequency_penalty=0.5) == "bdbcdb"
    assert dice.generate("b", temperature=0, max_tokens=6, presence_penalty=0.5) == "bdbbbb"


def test_a_seed_decides_the_text(dice):
    def text(**options):
        return dice.generate("a", max_tokens=40, **options)

    assert dice.generate(["a", "a"], max_tokens=40, seed=7) == [text(seed=7), text(seed=8)]
    assert text(seed=7) != text(seed=8)
    tn.manual_seed(1)
    first = [text(), text()]
    tn.manual_seed(1)
    assert first[0] == text() != first[1]


def test_a_batch_and_threads_give_what_each_prompt_does_alone(model):
    prompts = [("abc" * i)[i % 3 :] + "x" for i in range(40)] + ["z" * 590]
    options = {"temperature": 0, "max_tokens": 15, "stop": ["e", "\ufffd\ufffd"]}
    expected = [model.generate(prompt, **options) for prompt in prompts]
    assert len(set(map(len, expected))) > 3
    assert model.generate(prompts, **options) == expected
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda prompt: model.generate(prompt, **options), prompts)) == expected
    assert model.generate([]) == []


def test_only_what_is_new_in_a_conversation_is_read(model):
    def run(ids):
        totals = []
        with tn.progress(lambda task, done, total: task == "prompt" and totals.append(total)):
            stream = model.stream(ids, **GREEDY)
            list(stream)
        return sum(totals[:1]), stream.ids

    model.forget()
    first, other = list(range(120)), [*range(40), *[7] * 10]
    read, answer = run(first)
    assert (read, run(first), run(other)[0]) == (119, (0, answer), 9)
    read, answer = run(longer := [*first, *answer, 1, 2, 3])
    model.forget()
    assert (read, run(longer)) == (3, (len(longer) - 1, answer))


def test_the_context_ends_a_text_and_refuses_a_prompt(model):
    stream = model.stream([1] * 597, **GREEDY)
    list(stream)
    assert (len(stream.ids), stream.finish_reason, model.context_length) == (3, "length", 600)
    for prompt, cause in [
        ("a" * 600, "600 tokens fills"),
        ("a " * 10**7, "more tokens than the model's context of 600"),
    ]:
        with pytest.raises(tn.ArgumentError, match=cause):
            model.generate(prompt)


@pytest.mark.parametrize(
    "options",
    [{"temperature": -1}, {"top_p": 2}, {"top_k": 1.5}, {"min_p": float("nan")}, {"stop": ""}, {"max_new_tokens": 1}],
)
def test_a_bad_option_is_refused(model, options):
    with pytest.raises(tn.ArgumentError, match=next(iter(options))):
        model.stream("a", **options)


def test_logits_that_are_not_finite_are_an_error(tmp_path):
    table = np.eye(len(TOKENS))
    table[0, 5] = np.nan
    for temperature in (0, 1):
        with pytest.raises(tn.Error, match="not finite"):
            tn.LanguageModel.load(write_scripted(tmp_path, table)).generate([0], temperature=temperature)


def test_a_generation_reports_and_may_be_cancelled(model):
    model.forget()
    reports = []
    with tn.progress(lambda *report: reports.append(report)):
        model.generate(["abc", "d"], **GREEDY)
    assert [*reports[:3], reports[-1]] == [
        ("prompt", 0, 2),
        ("prompt", 2, 2),
        ("generate", 0, 24),
        ("generate", 24, 24),
    ]
    stream = model.stream("abc")
    with tn.progress(lambda *_: next(stream)), pytest.raises(tn.BusyError):
        next(stream)
    with pytest.raises(tn.ArgumentError, match="was cancelled"):
        next(stream)
