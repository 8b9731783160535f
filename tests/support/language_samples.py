"""Settings and chat templates of small language models. Run with a folder, it fills that with seeds for fuzzing."""

import json
import sys
from pathlib import Path

WIDTH, HEADS, HIDDEN, DEPTH, CONTEXT, EPS = 64, 4, 256, 2, 600, 1e-5
SIZES = {
    "hidden_size": WIDTH,
    "intermediate_size": HIDDEN,
    "num_attention_heads": HEADS,
    "num_key_value_heads": 2,
    "num_hidden_layers": DEPTH,
    "max_position_embeddings": CONTEXT,
    "rms_norm_eps": EPS,
    "rope_theta": 500.0,
}
LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}
CONFIGS = {
    "gpt2": {"n_embd": WIDTH, "n_head": HEADS, "n_layer": DEPTH, "n_positions": CONTEXT},
    "llama": SIZES | {"rope_scaling": {"rope_type": "llama3", **LLAMA3}},
    "qwen2": SIZES | {"tie_word_embeddings": True},
    "qwen3": SIZES | {"head_dim": 32},
    "gemma3_text": SIZES
    | {"head_dim": 32, "query_pre_attn_scalar": 20, "sliding_window": 5, "sliding_window_pattern": 2}
    | {"rope_local_base_freq": 50.0, "rope_scaling": {"rope_type": "linear", "factor": 8.0}},
}

CHATML = (
    "{% for message in messages %}<|start|>{{ message.role }}\n{{ message['content'] | trim }}{{ eos_token }}\n"
    "{% endfor %}{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)

# What each gives for the messages user " a,b ", assistant "<t>x</t>é" and user "c".
RENDERINGS = {
    "  {% if true %}\n a {#- c #}\n  {%+ endif -%} \n b {{- 1 }}\n{{ 2 }}\r\n": " a  b1\n2",
    "{% for m in messages[::-1] if m.role != 'assistant' %}{{ loop.index }}/{{ loop.length }}"
    "{{ m.content if loop.last else '-' }}{% endfor %}": "1/2-2/2 a,b ",
    "{% set n = namespace(i=0, s='') %}{% set x = 1 %}{% for m in messages %}{% set x = x + 1 %}"
    "{% if loop.first %}{% continue %}{% elif loop.revindex0 == 0 %}{% break %}{% endif %}"
    "{% set n.s = n.s ~ x ~ loop.previtem.role ~ loop.nextitem.role %}{% endfor %}{{ n.s }}{{ x }}": "2useruser1",
    "{{ messages[1].content.split('</t>')[-1] }}{{ messages.0.content.strip().split(',') | join('+') }}"
    "{{ messages[0].content.lstrip(' a').rstrip() }}{{ messages[1].content[-1:0:-3] | length }}": "éa+b,b3",
    "{{ -7 // 2 }} {{ -7 % 3 }} {{ 1 + 2 * 3 - 4 }} {{ 2 >= 2 and not 1 > 2 }} {{ none or 'x' }} {{ 0 and y.z }}"
    " {{ range(5, 0, -2) | join }} {{ ([1] + [2, 3,]) | last }} {{ tools }}": "-4 2 3 True x 0 531 3 None",
    "{{ x is defined }} {{ x | default('d') }} {{ '' | default('e', true) }} {{ messages[0] is mapping }}"
    " {{ 'role' in messages[0] }} {{ 'b' not in ('a', 'b') }} {{ messages[0].get('x', 4) }} {{ 1 is true }}"
    " {{ messages[9] is not undefined }} {{ strftime_now is defined }}": "False d e True True False 4 False False True",
    "{% macro f(a, b='B') %}<{{ a }}{{ b }}>{% endmacro %}{% set t %}{{ f(1) }}{{ f(b=2, a=3) }}{% endset %}"
    "{{ t.replace('<', '[', 1) }}{% for k, v in {'a': {'b': 1}}.items() %}{{ k | upper }}{{ v.b }}{% endfor %}"
    "{% generation %}{{ 'uSer' | capitalize }}{% endgeneration %}": "[1B><32>A1User",
    r"""{{ 'a\n\x41\u00e9\'' "\\d" }}{{ 'é"\t\x01' | tojson }}{{ 'ab'.startswith('a') }}{{ 'ab'.endswith('a') }}"""
    "{% if false %}{{ 1.5 | unknown(a=1) }}{% endif %}": 'a\nAé\'\\d"é\\"\\t\\u0001"TrueFalse',
}
MESSAGES = [
    {"role": role, "content": content}
    for role, content in [("user", " a,b "), ("assistant", "<t>x</t>é"), ("user", "c")]
]

if __name__ == "__main__":
    tiny = {"vocab_size": 11, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "head_dim": 16}
    tiny |= {"num_attention_heads": 2, "eos_token_id": [2], "eos_token": "</s>", "chat_template": CHATML}
    configs = [json.dumps({"model_type": name} | config | tiny) for name, config in CONFIGS.items()]
    for number, sample in enumerate([CHATML, *RENDERINGS, *configs]):
        Path(sys.argv[1], str(number)).write_text(sample)
