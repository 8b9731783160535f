"""Published models, from Hugging Face, or from the folder that TENUTO_MODELS names."""

import os
from pathlib import Path

import huggingface_hub


def folder_of(name, files=("*.json", "model.safetensors")):
    if "TENUTO_MODELS" in os.environ:
        return Path(os.environ["TENUTO_MODELS"], Path(name).name)
    return Path(huggingface_hub.snapshot_download(name, allow_patterns=list(files)))
