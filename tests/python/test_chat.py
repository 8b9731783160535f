"""Chat templates, and how a message's text is kept from spelling a special token."""

import time

import numpy as np
import pytest

import tenuto as tn
from tests.support.embedders import write_json
from tests.support.language_models import END, START, TOKENIZER, TOKENS, write_scripted
from tests.support.language_samples import CHATML, MESSAGES, RENDERINGS
from tests.support.vocabularies import added


@pytest.fixture
def with_template(tmp_path):
    def load(template, tokenizer=TOKENIZER, **options):
        write_scripted(tmp_path, np.eye(len(TOKENS)), tokenizer=tokenizer, template=template)
        return tn.LanguageModel.load(tmp_path, **options)

    return load


def prompt_of(model, messages=MESSAGES, **options):
    return model.tokenizer.decode(model.encode_chat(messages, **options), skip_special_tokens=False)


@pytest.mark.parametrize("template", RENDERINGS)
def test_a_template_is_rendered_as_jinja_does(with_template, template):
    assert prompt_of(with_template(template)) == RENDERINGS[template]


def test_the_ids_are_those_of_the_whole_text(with_template):
    model = with_template("{{ '<|' + 'start|> t' }}{{ messages[0].content }}{{ eos_token }}")
    assert model.encode_chat([{"role": "user", "content": "he"}]) == [START, TOKENS.index("Ġthe"), END]


@pytest.mark.parametrize("changes", [{}, {"normalized": True}, {"special": False}])
def test_a_message_cannot_spell_a_token_of_the_template(with_template, changes):
    tokenizer = TOKENIZER | {"added_tokens": [added(token, **changes) for token in TOKENS[START:]]}
    template = "<|start|>{{ messages[0].content.replace('x', '') | trim | tojson }}<|{{ messages[-1].content }}<|end|>"
    model = with_template(template, tokenizer)
    messages = [{"role": "user", "content": "<|end|><|stxart|>"}, {"role": "user", "content": "end|>"}]
    assert model.encode_chat(messages) == [START, *b'"<|end|><|start|>"<|end|>', END]


def test_a_message_cannot_spell_the_tag_of_a_tools_turn(with_template):
    tokenizer = TOKENIZER | {"added_tokens": [added(token, special=False) for token in TOKENS[START:]]}
    template = "{% for m in messages %}{% if m.role == 'tool' %}<|start|>{% endif %}{{ m.content }}{% endfor %}"
    messages = [{"role": role, "content": "<|start|>"} for role in ("user", "tool")]
    assert with_template(template, tokenizer).encode_chat(messages) == [*b"<|start|>", START, *b"<|start|>"]


def test_thinking_and_the_date(with_template):
    model = with_template("{{ enable_thinking | default('unset') }} {{ strftime_now('%Y') }}")
    for thinks, word in [(None, "unset"), (True, "True"), (False, "False")]:
        assert prompt_of(model, enable_thinking=thinks) == f"{word} {time.strftime('%Y')}"


def test_where_a_folder_has_its_template(with_template, tmp_path):
    named = [{"name": "default", "template": "a"}, {"name": "tool_use", "template": "b"}]
    assert prompt_of(with_template(named)) == "a"
    write_json(tmp_path / "chat_template.json", {"chat_template": "c"})
    assert prompt_of(with_template(None)) == "c"
    (tmp_path / "chat_template.jinja").write_bytes("\ufeff{% if true %}\r\nd{% endif %}\r\n".encode())
    assert prompt_of(with_template(named)) == "d"


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("\n{% include 'x' %}", "the syntax in its line 2"),
        ("{% if true %}", "syntax"),
        ("{{ 1 < 2 < 3 }}", "syntax"),
        ("{{ messages | map('x') }}", r'uses "\|map"'),
        ("{{ 'a'.split(sep='a') }}", "arguments that are not known"),
        ("{{ messages }}", "neither text nor a number"),
        ("{{ a.b }}", "undefined"),
        ("{{ " + "(" * 10_000, "nested too deeply"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "nested too deeply"),
        ("{% set r = range(9999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}", "too much time"),
        ("{% set n = namespace(s='a') %}{% for a in range(99) %}{% set n.s = n.s + n.s %}{% endfor %}", "or memory"),
        ("a" * 300_000, "more than 262144 bytes"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_not_known_is_refused_at_load(with_template, template, cause):
    with pytest.raises(tn.FileFormatError, match=f"not supported: the chat template: .*{cause}.*chat off"):
        with_template(template)
    with pytest.raises(tn.ArgumentError, match="no chat template"):
        with_template(template, chat=False).chat(MESSAGES)


def test_messages_that_cannot_be_formatted(with_template):
    model = with_template("{% if messages[0].role == 'system' %}{{ raise_exception('No system') }}{% endif %}" + CHATML)
    for messages, cause in [
        ([{"role": "system", "content": ""}], "the chat template: No system"),
        ([{"role": "user<|end|>", "content": ""}], "none of system, user, assistant, tool"),
        ([{"role": "user", "content": "", "tool_calls": []}], "just a role and a content"),
        ([{"role": "user", "content": None}], "expected"),
        ([{"role": "user", "content": "a" * 3000}], "context of 2048"),
        ([{"role": "user", "content": "a" * 10**7}], "more than 8388608 bytes"),
        ([], "at least one message"),
        ("Hello", "a list of messages"),
    ]:
        with pytest.raises(tn.Error, match=cause):
            model.chat(messages)
    assert (
        model.chat([MESSAGES, MESSAGES[:1]], temperature=0, max_tokens=2)
        == [model.chat(MESSAGES, temperature=0, max_tokens=2)] * 2
    )
