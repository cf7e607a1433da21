"""Recall, precision, touched share and speed of the `pii` stage: `python -m benchmarks.pii DATA`."""

import argparse
import gzip
import re
import time
from collections import Counter
from pathlib import Path

import orjson
import pyarrow as pa

from corpus_assets.stages.pii.detect import Detector
from corpus_assets.stages.pii.names.lexicon import HAN_RUN
from corpus_assets.stages.pii.stage import PiiSettings, redact_batch, redact_strings

SETTINGS = PiiSettings()
PRESIDIO_KINDS = {
    "EMAIL_ADDRESS": "email",
    "PHONE_NUMBER": "phone",
    "CREDIT_CARD": "card",
    "IBAN_CODE": "iban",
    "US_SSN": "ssn",
    "IP_ADDRESS": "ip_address",
}
CLEAN_SETS = ("ref_en_wiki", "ref_zh_cmrc", "ref_zh_drcd")
BATCH_BYTES = 8_000_000
NAME_SETS = ("pii_presidio", "ner_en_uner", "ner_zh_uner")
FRAMES = {
    "en": ("Contact {} at desk@example.com.", "{}\nTel: 415-555-2671", "Orders go to {}, who answers 415-555-2671."),
    "zh": ("联系人：{} 电话：13812345678", "请联系{}，电话13812345678。", "此事由{}处理，号码是13812345678。"),
}
HAN = re.compile("[一-鿿]")


def load_rows(file: Path) -> list[dict]:
    with gzip.open(file) as lines:
        return [orjson.loads(line) for line in lines]


def measure_accuracy(rows: list[dict]) -> dict[str, tuple[int, float, float]]:
    """Return, by kind, the number of labeled spans, the recall and the precision."""
    detector = Detector(SETTINGS.kinds)
    labelled, recalled, results, correct = Counter(), Counter(), Counter(), Counter()
    for row in rows:
        labels = [label for label in row["spans"] if label["type"] in PRESIDIO_KINDS]
        truth = [(label["start"], label["end"], PRESIDIO_KINDS[label["type"]]) for label in labels]
        spans = detector.find_spans(row["text"])
        for start, end, kind in truth:
            labelled[kind] += 1
            recalled[kind] += any(span.start <= start and end <= span.end and span.kind == kind for span in spans)
        for span in spans:
            results[span.kind] += 1
            correct[span.kind] += any(start < span.end and span.start < end for start, end, _ in truth)
    return {kind: (n, recalled[kind] / n, correct[kind] / max(results[kind], 1)) for kind, n in labelled.items()}


def collect_entities(rows: list[dict], chinese: bool) -> dict[str, list[str]]:
    """Collect distinct labeled people with a full name, locations and organizations."""
    results = {"people": set(), "places and organisations": set()}
    for row in rows:
        for label in row["spans"]:
            text = row["text"][label["start"] : label["end"]]
            if label["type"] in ("LOC", "GPE", "ORG", "ORGANIZATION"):
                results["places and organisations"].add(text)
            elif label["type"] == "PERSON" and (HAN_RUN.fullmatch(text) and len(text) == 3 if chinese else " " in text):
                results["people"].add(text)
    return {group: sorted(texts) for group, texts in results.items()}


def measure_replaced_share(texts: list[str], frame: str, wholly: bool) -> float:
    """Return the share of `texts` that become `[NAME]`, wholly or partly, inside `frame`."""
    redacted = redact_strings(pa.array([frame.format(text) for text in [*texts, "[NAME]"]]), SETTINGS).to_pylist()
    expected = redacted.pop()
    return sum(text == expected if wholly else "[NAME]" in text for text in redacted) / len(texts)


def measure_edited_share(texts: list[str]) -> float:
    return 1 - redact_batch(pa.table({"text": texts}), SETTINGS).text.null_count / len(texts)


def measure_throughput(texts: list[str]) -> float:
    """Return megabytes per CPU second, the best of three runs, on at least `BATCH_BYTES`."""
    batch = pa.table({"text": texts * (1 + BATCH_BYTES // pa.array(texts).nbytes)})
    seconds = []
    for _ in range(3):
        start = time.process_time()
        redact_batch(batch, SETTINGS)
        seconds.append(time.process_time() - start)
    return batch.nbytes / min(seconds) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data_directory = parser.parse_args().data

    presidio = load_rows(data_directory / "text/pii_presidio.jsonl.gz")
    for name, rows in (("all rows", presidio), ("odd rows", presidio[1::2])):
        for kind, (spans, recall, precision) in measure_accuracy(rows).items():
            print(f"pii_presidio, {name}, {kind}: {spans} spans, recall {recall:.2f}, precision {precision:.2f}")
    for name in NAME_SETS:
        language = "zh" if "_zh_" in name else "en"
        for group, texts in collect_entities(
            load_rows(data_directory / f"text/{name}.jsonl.gz"), language == "zh"
        ).items():
            shares = (f"{measure_replaced_share(texts, frame, group == 'people'):.2f}" for frame in FRAMES[language])
            print(f"{name}, {len(texts)} {group}: replaced in each frame {' / '.join(shares)}")
    for name in CLEAN_SETS:
        texts = [row["text"] for row in load_rows(data_directory / f"text/{name}.jsonl.gz")]
        print(
            f"{name}: {measure_edited_share(texts):.3%} of {len(texts)} touched, {measure_throughput(texts):.0f} MB/s"
        )

    pages = [
        row["text"]
        for file in sorted(data_directory.glob("web/*/gold.jsonl.gz"))
        for row in load_rows(file)
        if row["text"]
    ]
    chinese = [page for page in pages if len(HAN.findall(page)) > len(page) / 5]
    english = [page for page in pages if page not in chinese]
    snippets = [page[start : start + 300] for page in english for start in range(0, len(page), 300)]
    for name, texts in (("English pages", english), ("Chinese pages", chinese), ("300-character pieces", snippets)):
        print(
            f"{name}: {measure_edited_share(texts):.1%} of {len(texts)} touched, {measure_throughput(texts):.0f} MB/s"
        )


if __name__ == "__main__":
    main()
