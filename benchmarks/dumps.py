"""The `wikipedia` and `stackexchange` readers beside the usual tools: `python -m benchmarks.dumps DATA`.

All times are CPU time, the least of several runs, without start-up.
"""

import argparse
import bz2
import contextlib
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import peers
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.sources.contract import InputFile, RecordDroppedError
from corpus_assets.sources.extract_settings import ExtractSettings
from corpus_assets.sources.registry import FORMATS

RUNS = 7
SOUP = """
import collections, sys, xml.etree.ElementTree, bs4
threads = collections.defaultdict(list)
for _, row in xml.etree.ElementTree.iterparse(sys.argv[1]):
    if row.get("PostTypeId") in ("1", "2"):
        threads[row.get("ParentId") or row.get("Id")].append(bs4.BeautifulSoup(row.get("Body"), "html.parser").text)
    row.clear()
"""
"""What scripts for Stack Exchange dumps commonly do: group the posts in memory, and strip the tags."""


def measure_cpu_seconds(work: Callable[[], object]) -> float:
    def clock() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    def once() -> float:
        start = clock()
        work()
        return clock() - start

    return min(once() for _ in range(RUNS))


def run_reader(name: str, path: Path) -> None:
    settings, reader = ExtractSettings(), FORMATS[name]
    for record in reader.read(InputFile(StoragePath.from_local(path), path.name, settings.max_bytes), reader.options()):
        if record.convert:
            with contextlib.suppress(RecordDroppedError):
                record.convert(record, settings)


def run_wikiextractor(path: Path, *flags: str) -> None:
    command = ["-m", "wikiextractor.WikiExtractor", "--processes", "1", "-q", "-o", "-", *flags]
    subprocess.run([peers.get_interpreter("wikiextractor"), *command, path], check=True, stdout=subprocess.DEVNULL)


def run_beautiful_soup(path: Path) -> None:
    subprocess.run([peers.get_interpreter("wikiextractor"), "-c", SOUP, path], check=True)


def print_throughput(name: str, size: int, own: float, others: dict[str, float]) -> None:
    against = (f"{peer} {size / seconds / 1e6:.1f} MB/s ({seconds / own:.1f}x)" for peer, seconds in others.items())
    print(f"{name}: ours {size / own / 1e6:.1f} MB/s", *against, sep=", ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data_directory = parser.parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        plain, empty = Path(scratch, "plain.xml"), Path(scratch, "empty.xml")
        for dump in sorted(data_directory.glob("wiki/*.xml.bz2")):
            xml = bz2.decompress(dump.read_bytes())
            plain.write_bytes(xml)
            empty.write_bytes(xml[: xml.index(b"<page>")] + b"</mediawiki>\n")
            start_up = measure_cpu_seconds(partial(run_wikiextractor, empty))
            for label, path in ((dump.stem, plain), (dump.name, dump)):
                others = {
                    " ".join(("wikiextractor", *flags)): measure_cpu_seconds(partial(run_wikiextractor, path, *flags))
                    - start_up
                    for flags in ((), ("--no-templates",))
                }
                print_throughput(label, len(xml), measure_cpu_seconds(partial(run_reader, "wikipedia", path)), others)
        empty.write_text("<posts />")
        for posts in sorted(data_directory.glob("dialogue/*/Posts.xml")):
            others = {
                "Beautiful Soup": measure_cpu_seconds(partial(run_beautiful_soup, posts))
                - measure_cpu_seconds(partial(run_beautiful_soup, empty))
            }
            print_throughput(
                posts.parent.name,
                posts.stat().st_size,
                measure_cpu_seconds(partial(run_reader, "stackexchange", posts)),
                others,
            )


if __name__ == "__main__":
    main()
