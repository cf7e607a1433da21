"""datatrove's side of `benchmarks.tokenizing`, run in its own interpreter. It prints its CPU seconds and peak MB.

usage: tokenizing_datatrove.py JSONL_FOLDER TOKENIZER_FILE END_TOKEN NEW_OUTPUT_FOLDER
"""

import re
import sys
import time
from functools import cached_property
from pathlib import Path
from typing import Any

import tokenizers
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.tokens import DocumentTokenizer
from tokenizers.processors import TemplateProcessing


class Ported(DocumentTokenizer):
    """As shipped, datatrove stops with version 1 of `tokenizers`, which encodes only once it is compiled."""

    @cached_property
    def tokenizer(self) -> Any:
        tokenizers.set_max_threads(1)
        loaded = tokenizers.Tokenizer.from_file(self.tokenizer_name_or_path)
        end = loaded.compile().token_to_id(self.eos_token)
        loaded.post_processor = TemplateProcessing([{"seq": "A"}, {"ids": [end]}])
        return loaded.compile()


def main(documents: str, file: str, end: str, out: str) -> None:
    """One task reads all files, so its shuffle is global and datatrove is spared its merger."""
    step = DocumentTokenizer if tokenizers.__version__.startswith("0.") else Ported
    pipeline = [JsonlReader(documents), step(f"{out}/tokens", file, eos_token=end, shuffle_documents=True, seed=0)]
    start = time.process_time()
    LocalPipelineExecutor(pipeline, logging_dir=f"{out}/logs")._run_for_rank(0)
    seconds = time.process_time() - start
    kilobytes = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    print(seconds, int(kilobytes) * 1024 / 1e6)


if __name__ == "__main__":
    main(*sys.argv[1:])
