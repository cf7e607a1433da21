"""Extends the topic labels of the English pools with a teacher model: `python -m benchmarks.quality_topics DATA`.

The teacher is a kernel ridge regression on pretrained static embeddings. It is fitted to the language model's labels,
knows more words than those documents hold, and passes them on through its own labels. It needs `tokenizers` 0.23.
"""

import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from scipy import linalg
from tokenizers import Tokenizer

from benchmarks import quality_data
from corpus_assets.stages.quality.labels import TOPICS

EMBEDDING_MODEL = "minishlab/potion-base-32M"
KERNEL_SHARPNESS, PENALTY = 2, 0.7


def normalize_rows(matrix: np.ndarray) -> np.ndarray:
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True).clip(1e-9)


def embed_texts(texts: list[str]) -> np.ndarray:
    """Return a centered unit vector for each of `texts`."""
    table = load_file(hf_hub_download(EMBEDDING_MODEL, "model.safetensors"))["embeddings"]
    tokenizer = Tokenizer.from_file(hf_hub_download(EMBEDDING_MODEL, "tokenizer.json"))
    vectors = np.zeros((len(texts), table.shape[1]), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        ids, counts = np.unique(tokenizer.encode(text[: quality_data.TOPIC_TEXT_LENGTH]).ids, return_counts=True)
        vector += np.sqrt(counts).astype(np.float32) @ table[ids]
    vectors = normalize_rows(vectors)
    return normalize_rows(vectors - vectors.mean(axis=0))


def predict_topics(known: np.ndarray, topics: list[str], unknown: np.ndarray) -> np.ndarray:
    """Return the index in `TOPICS` for each row of `unknown`, given the `topics` of the rows of `known`."""
    targets = np.eye(len(TOPICS), dtype=np.float32)[[TOPICS.index(topic) for topic in topics]]
    gram = np.exp(KERNEL_SHARPNESS * (known @ known.T - 1)) + PENALTY * np.eye(len(known), dtype=np.float32)
    weights = linalg.cho_solve(linalg.cho_factor(gram, overwrite_a=True), targets)
    return (np.exp(KERNEL_SHARPNESS * (unknown @ known.T - 1)) @ weights).argmax(axis=1)


def main(data_directory: Path) -> None:
    graded = [row for row in quality_data.load_graded(data_directory) if row["lang"] == "en"]
    labels = {key[:10]: row["topic"] for key, row in quality_data.load_labels("pool_labels.tsv").items()}
    labels |= {key: row["topic"] for key, row in quality_data.load_labels("pool_topics.tsv").items()}
    texts = {
        quality_data.hash_text(row["text"])[:10]: row["text"] for row in quality_data.load_pool_rows(data_directory)
    }
    known = [(row["text"], row["topic"]) for row in graded if not quality_data.is_held_out(row)]
    known += [(texts.pop(key), topic) for key, topic in labels.items() if key in texts]
    vectors = embed_texts([text for text, _ in known] + list(texts.values()))
    predictions = predict_topics(vectors[: len(known)], [topic for _, topic in known], vectors[len(known) :])
    lines = sorted(f"{key}\t{TOPICS[index]}\n" for key, index in zip(texts, predictions, strict=True))
    (quality_data.EXAMPLES / "teacher_topics.tsv").write_text("text_hash\ttopic\n" + "".join(lines), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
