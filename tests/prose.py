"""Clean articles from the demo, and corrupted variants of them."""

import random
import re
import tomllib
from pathlib import Path

import corpus_assets.demo


def load_articles(name):
    file = Path(corpus_assets.demo.__file__).with_name("prose") / f"{name}.toml"
    return [article["text"].strip() for article in tomllib.loads(file.read_text("utf-8"))["article"]]


def shuffle_letters(text, share=1.0, seed=0):
    rng = random.Random(seed)
    return re.sub(
        r"\w+", lambda run: "".join(rng.sample(run[0], len(run[0]))) if rng.random() < share else run[0], text
    )


def sample_documents(texts, count, seed=0):
    """Generate `count` distinct documents, each of eight sentences from `texts`."""
    rng, sentences = random.Random(seed), sorted(set(re.findall(r"[A-Z][^.\n]{30,}\.", "\n".join(texts))))
    return [" ".join(rng.sample(sentences, 8)) for _ in range(count)]
