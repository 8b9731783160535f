"""Fine-tunes an ONNX encoder to tell praise from complaint: python fine_tune.py SOURCE OUTPUT.onnx [DEVICE]

SOURCE is a folder or a Hugging Face name, such as Xenova/all-MiniLM-L6-v2.
"""

import sys

import tenuto as tn

TEXTS = ["What a fine concert!", "I loved the cello.", "The best seat in the house.", "A joy from start to end."]
TEXTS += ["What a dull concert!", "I hated the cello.", "The worst seat in the house.", "A bore from start to end."]
STEPS = 12


def main(source: str, output: str, device: str = "cpu") -> None:
    model = tn.Model.load(source, device=device)
    ids, mask = (each.to(device) for each in tn.Tokenizer.load(source).encode_batch(TEXTS, max_length=16))
    signs = tn.tensor([1.0] * 4 + [-1.0] * 4, device=device)
    wanted = signs[:, None] * signs  # the cosine of each pair

    optimizer = tn.optim.AdamW(model.parameters(), lr=1e-4)
    for step in range(1, STEPS + 1):
        tokens = model(input_ids=ids, attention_mask=mask, token_type_ids=tn.zeros_like(ids))
        vectors = (tokens * mask[:, :, None]).sum(axis=1)
        vectors = vectors / tn.linalg.vector_norm(vectors, axis=1, keepdims=True)
        loss = ((vectors @ vectors.T - wanted) ** 2).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step} loss {loss:.6f}", flush=True)
    model.save(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
