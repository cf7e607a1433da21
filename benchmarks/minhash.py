"""MinHash signatures beside datatrove's, on the same text.

usage: python -m benchmarks.minhash DATA_FOLDER
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa

from benchmarks import peers
from benchmarks.rules import count_megabytes, load_samples
from corpus_assets.stages.dedup.signatures import compute_signature_columns

PEER = """
import json, sys, tempfile, time
from datatrove.pipeline.dedup import MinhashDedupSignature

step, texts = MinhashDedupSignature(tempfile.gettempdir(), language=sys.argv[1]), json.load(sys.stdin)
step.get_shingles(texts[0])
start = time.process_time()
for text in texts:
    if (shingles := step.get_shingles(text)).size:
        step.get_signature(shingles)
print(time.process_time() - start)
"""


def main(data_directory: Path) -> None:
    for name, language, texts in load_samples(data_directory):
        column, times = pa.chunked_array([texts]), []
        for _ in range(5):
            start = time.process_time()
            compute_signature_columns(column)
            times.append(time.process_time() - start)
        command = [peers.get_interpreter("datatrove"), "-c", PEER, {"zh": "cmn_Hani"}.get(language, language)]
        ours, theirs = sorted(times)[2], float(subprocess.check_output(command, input=json.dumps(texts), text=True))
        size = count_megabytes(texts)
        print(f"{name}: {size / ours:.0f} MB/s against {size / theirs:.2f}, {theirs / ours:.0f} times as fast")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
