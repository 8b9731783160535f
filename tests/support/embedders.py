"""Small sentence-transformers folders with random weights."""

import json

import numpy as np

import tenuto as tn
from tests.support.vocabularies import WORD_PIECES, word_piece

CONFIG = {
    "model_type": "bert",
    "vocab_size": len(WORD_PIECES),
    "max_position_embeddings": 24,
    "type_vocab_size": 2,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_attention_heads": 4,
    "num_hidden_layers": 2,
    "layer_norm_eps": 1e-3,
}
LAYER = {
    **{f"attention.self.{name}": (32, 32) for name in ("query", "key", "value")},
    "attention.output.dense": (32, 32),
    "attention.output.LayerNorm": (32,),
    "intermediate.dense": (64, 32),
    "output.dense": (32, 64),
    "output.LayerNorm": (32,),
}


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def write_weights(path, weights, **options):
    tn.save({name: tn.asarray(array) for name, array in weights.items()}, path, **options)


def random_weights():
    random = np.random.default_rng(0)
    tables = {"word": len(WORD_PIECES), "position": 24, "token_type": 2}
    weights = {f"embeddings.{name}_embeddings.weight": random.normal(size=(rows, 32)) for name, rows in tables.items()}
    modules = {f"encoder.layer.{i}.{name}": shape for i in range(2) for name, shape in LAYER.items()}
    for name, shape in (modules | {"embeddings.LayerNorm": (32,)}).items():
        weights[f"{name}.weight"] = random.normal(len(shape) == 1, 0.2, shape)
        weights[f"{name}.bias"] = random.normal(0, 0.2, shape[0])
    return {name: array.astype(np.float32) for name, array in weights.items()}


def write_embedder(folder, pooling=None, modules=("Transformer", "Pooling", "Normalize"), weights=None, **config):
    paths = ["", *(f"{i}_{name}" for i, name in enumerate(modules) if i)]
    listed = [
        {"path": path, "type": f"sentence_transformers.models.{name}"}
        for path, name in zip(paths, modules, strict=True)
    ]
    write_json(folder / "modules.json", listed)
    write_json(folder / "config.json", CONFIG | config)
    write_json(folder / "tokenizer.json", word_piece())
    write_json(folder / "1_Pooling/config.json", pooling or {"pooling_mode_mean_tokens": True})
    write_weights(folder / "model.safetensors", weights or random_weights())
    return folder


def snapshot_in(cache, name):
    """The folder for a model's files, where `hf download` would put them."""
    model, commit = cache / f"models--{name.replace('/', '--')}", "0123456789" * 4
    (model / "refs").mkdir(parents=True)
    (model / "refs/main").write_text(commit)
    (model / "snapshots" / commit).mkdir(parents=True)
    return model / "snapshots" / commit
