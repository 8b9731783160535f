"""Times tokenizing beside tokenizers, and embedding beside ONNX Runtime: models.py [tokenize | embed | start]...

It needs tokenizers, onnxruntime and huggingface_hub, which downloads the models.
"""

import os
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import tokenizers
from huggingface_hub import hf_hub_download

import tenuto as tn

TOKENIZERS = [
    "google-bert/bert-base-uncased",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
PEERS_START = """
import numpy, onnxruntime, tokenizers
tokenizer = tokenizers.Tokenizer.from_file({!r})
tokenizer.no_padding()
ids = numpy.array([tokenizer.encode("Hello").ids])
onnxruntime.InferenceSession({!r}).run(None, dict(input_ids=ids, attention_mask=ids * 0 + 1, token_type_ids=ids * 0))
"""


def seconds(*works: Callable[[], Any], rounds: int) -> list[float]:
    """The least that each takes. They take turns."""
    least = [float("inf")] * len(works)
    for _ in range(rounds):
        for i, work in enumerate(works):
            start = time.perf_counter()
            work()
            least[i] = min(least[i], time.perf_counter() - start)
    return least


def report(case: str, ours: float, theirs: float, note: str = "") -> None:
    print(
        f"{case:40} Tenuto {1000 * ours:7.1f}   peer {1000 * theirs:7.1f}   ratio {theirs / ours:5.2f} {note}",
        flush=True,
    )


def corpus(size: int) -> str:
    """That many characters of prose and code, from Python's own library."""
    text = ""
    for path in sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py"), key=lambda path: (len(path.parts), path)):
        if len(text := text + path.read_text(errors="replace")) >= size:
            break
    return text[:size]


def tokenize() -> None:
    text = corpus(10_000_000)
    texts = [text[start : start + 1000] for start in range(0, len(text), 1000)]
    for name in TOKENIZERS:
        ours = tn.Tokenizer.load(name)
        theirs = tokenizers.Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
        times = seconds(partial(ours.encode_batch, texts), partial(theirs.encode_batch_fast, texts), rounds=2)
        report(f"10 MB, {Path(name).name}", times[0], times[1])


def peers_files() -> tuple[str, str]:
    return hf_hub_download(MINILM, "tokenizer.json"), hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def peers_embedder() -> Callable[[list[str]], Any]:
    """In batches of 32 by length, as sentence-transformers has them."""
    vocabulary, model = peers_files()
    tokenizer, options = tokenizers.Tokenizer.from_file(vocabulary), onnxruntime.SessionOptions()
    tokenizer.enable_padding()
    tokenizer.enable_truncation(256)
    options.intra_op_num_threads = tn.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model, options)

    def embed(texts: list[str]) -> Any:
        order, vectors = np.argsort([len(text) for text in texts]), np.empty((len(texts), 384), np.float32)
        for start in range(0, len(texts), 32):
            encoded = tokenizer.encode_batch_fast([texts[i] for i in order[start : start + 32]])
            ids, mask = np.array([each.ids for each in encoded]), np.array([each.attention_mask for each in encoded])
            tokens = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
            vectors[order[start : start + 32]] = (mask[:, None].astype(np.float32) @ tokens)[:, 0]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    return embed


def embed() -> None:
    from pydoc_data.topics import topics

    sentences = [each + "." for each in " ".join(" ".join(topics.values()).split()).split(". ") if 40 < len(each) < 200]
    theirs = peers_embedder()
    for weights in ("float32", "q8_0"):
        ours = tn.Embedder.load(MINILM, weights=weights).embed
        for texts, rounds in ((sentences[:256], 3), (sentences[:1], 30)):
            cosines = (np.asarray(ours(texts)) * theirs(texts)).sum(axis=1)
            times = seconds(partial(ours, texts), partial(theirs, texts), rounds=rounds)
            report(
                f"MiniLM, {weights}, {len(texts)} at once", times[0], times[1], f"  least cosine {cosines.min():.5f}"
            )


def start() -> None:
    tn.Embedder.load(MINILM)
    programs = f"import tenuto; tenuto.Embedder.load({MINILM!r}).embed(['Hello'])", PEERS_START.format(*peers_files())
    times = seconds(*(partial(subprocess.run, [sys.executable, "-c", each], check=True) for each in programs), rounds=5)
    report("From start to the first embedding", times[0], times[1])


if __name__ == "__main__":
    os.environ["RAYON_NUM_THREADS"] = str(tn.get_num_threads())
    print(f"On {tn.get_num_threads()} threads, in ms")
    parts = {"tokenize": tokenize, "embed": embed, "start": start}
    for part in sys.argv[1:] or parts:
        parts[part]()
