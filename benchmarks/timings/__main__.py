"""CPU seconds of each format, stage and command, on a tiny input and a large one, with one worker.

usage: python -m benchmarks.timings DATA [--scale FACTOR] [--only PART...]
"""

import argparse
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import chain, product
from pathlib import Path

import orjson

from benchmarks.timings import inputs
from benchmarks.timings.clock import run_corpus
from benchmarks.timings.inputs import FORMATS, SHAPES, TINY, Case
from benchmarks.timings.ui import serve_ui
from corpus_assets.config.project import load_project
from corpus_assets.operations.takedown.resolve import resolve_source_id
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.runner import materialize_stage
from corpus_assets.pipeline.status import list_stages_until
from corpus_assets.resources.compute.local_executor import LocalExecutor
from corpus_assets.sources import discovery
from corpus_assets.stages.registry import STAGES

COLUMNS = ["extract", *(stage.name for stage in STAGES if stage.name != "quality")]
DOCUMENTS, FILES, SNAPSHOTS = 100_000, 100_000, 100
_DOCUMENT_BYTES, _DOCUMENT_SENTENCES = 520, 4
_FROM_THE_UI = ("warc", "jsonl")
_CHEAP = {name: {"enabled": False} for name in ("language", "perplexity", "toxicity", "quality")}
_LAST = "https://last.example"
_KEPT = (
    "The ferry leaves the harbour early in the morning, when the light is still grey. Most of its passengers are "
    "farmers who take their fruit to the market on the other side of the bay. They drink tea on the deck and talk "
    "about the weather, the prices and the new bridge. By noon the boat is back, and the crew washes the benches."
)
_SOUGHT = [
    {"id": "kept", "url": f"{_LAST}/kept", "text": _KEPT},
    *({"id": "twin", "url": f"{_LAST}/twin", "text": " ".join(_KEPT.split()[::-1])} for _ in range(2)),
    {"id": "dropped", "url": f"{_LAST}/dropped", "text": "Call Ann Lee, +44 20 7946 0958."},
]


def print_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print("|---" + "|--:" * (len(names) - 1) + "|")


@contextmanager
def create_project(sources: Mapping[str, Case], **keys: object) -> Iterator[Path]:
    """Create a directory with a config, and an empty directory in `in/` for each source."""
    entries = {name: {"format": case.format, "path": f"in/{name}/{case.path}"} for name, case in sources.items()}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sources:
            Path(scratch, "in", name).mkdir(parents=True)
        Path(scratch, "corpus.yaml").write_bytes(orjson.dumps({"sources": entries, "workers": 1, **keys}))
        yield Path(scratch)


def _get_large_size(case: Case, scale: float) -> int:
    return int(case.megabytes * scale * 1e6)


def _time_run(data_directory: Path, case: Case, size: int) -> tuple[float, int, dict[str, float]]:
    """Return the seconds of `corpus run`, its document count, and the seconds of its stages."""
    with create_project({"text": case}) as directory:
        case.write(data_directory, directory / "in/text", size)
        seconds, clock = run_corpus(directory, ["run"])
        manifests = (
            orjson.loads(file.read_bytes()) for file in directory.glob("store/sources/*/*/extract/manifest.json")
        )
        return (
            seconds,
            sum(manifest["tally"]["seen"] for manifest in manifests),
            clock.get_stage_seconds(directory / "store"),
        )


def time_runs(cases: Mapping[str, Case], data_directory: Path, scale: float) -> None:
    print_header("Input", "Tiny", "Large", "MB", "Documents", *(f"`{name}`" for name in COLUMNS))
    for name, case in cases.items():
        tiny = _time_run(data_directory, case, TINY)[0] if name in FORMATS else ""
        large, documents, stages = _time_run(data_directory, case, _get_large_size(case, scale))
        print_row(
            name, tiny, large, f"{case.megabytes * scale:g}", f"{documents:,}", *(stages[item] for item in COLUMNS)
        )


def time_ui(data_directory: Path, scale: float, names: Iterable[str] = _FROM_THE_UI) -> None:
    sizes = {f"{name}_tiny": (FORMATS[name], TINY) for name in _FROM_THE_UI}
    sizes |= {f"{name}_large": (FORMATS[name], _get_large_size(FORMATS[name], scale)) for name in names}
    releases = {size: {"snapshots": {f"jsonl_{size}": ["default"]}} for size in ("tiny", "large")}
    with create_project({name: case for name, (case, _) in sizes.items()}, releases=releases) as directory:
        for name, (case, size) in sizes.items():
            case.write(data_directory, directory / "in" / name, size)
        with serve_ui(directory) as ui:
            print_header("Launched from the UI", "Tiny", "Large")
            for name in names:
                tiny = ui.launch_run(f"clean_{name}_tiny", "default") if name in _FROM_THE_UI else ""
                print_row(name, tiny, ui.launch_run(f"clean_{name}_large", "default"))
            print_row("a release of `jsonl`", *(ui.launch_run("build_release", size) for size in releases))


def _time_command(directory: Path, label: str, command: str = "", status: int = 0) -> tuple[str, float]:
    return label, run_corpus(directory, (command or label.strip("`")).split(), status)[0]


def _time_queries(directory: Path) -> Iterator[tuple[str, float]]:
    timed = partial(_time_command, directory)
    (kept,) = resolve_source_id(load_project(directory / "corpus.yaml"), "kept")
    yield timed("`status`")
    yield timed("`why`, by id", f"why {kept}")
    yield timed("`why`, by URL", f"why {_LAST}/kept")
    yield timed("`why`, by source id", "why kept")
    yield timed("`why`, a miss", f"why {_LAST}/none", status=1)
    yield timed("`why`, a duplicate and its survivor", "why twin")
    yield timed("`why`, redacted to be shown", "why dropped")


def _write_documents(data_directory: Path, directory: Path, size: int) -> None:
    """The documents that `why` is asked for come last."""
    inputs.write_lines(
        directory / "in/text/all.jsonl", chain(inputs.generate_rows(data_directory, size, _DOCUMENT_SENTENCES), _SOUGHT)
    )


def _time_all_commands(directory: Path) -> Iterator[tuple[str, float]]:
    """Time the commands in an order in which each leaves the store usable for the next."""
    timed = partial(_time_command, directory)
    yield timed("`--help`")
    yield timed("`run --plan`")
    yield timed("`run`, with `rules`, `pii`, `rights` and `dedup`", "run text")
    yield timed("`release --plan`", "release v1 --plan")
    shutil.rmtree(directory / "store/work")
    yield timed("`release`", "release v1")
    yield timed("`run`, with nothing to do", "run")
    yield from _time_queries(directory)
    yield timed("`export --all`, JSON Lines", "export text --all --to all.jsonl")
    yield timed("`export --all`, Parquet", "export text --all --to all.parquet")
    yield timed("`report`")
    yield timed("`takedown`, of one page", f"takedown {_LAST}/kept --yes")
    yield timed("`prune`", "prune text --yes")


def time_commands(data_directory: Path, scale: float) -> None:
    columns, sizes = [], (TINY, int(DOCUMENTS * scale * _DOCUMENT_BYTES))
    for size in sizes:
        with create_project({"text": FORMATS["jsonl"]}, stages=_CHEAP, releases={"v1": {}}) as directory:
            _write_documents(data_directory, directory, size)
            columns.append(dict(_time_all_commands(directory)))
    print_header("Command", "Tiny", f"About {DOCUMENTS * scale:,.0f} documents")
    for label in columns[0]:
        print_row(label, *(column[label] for column in columns))


def time_million(data_directory: Path, scale: float) -> None:
    """Only `dedup` runs. `pii` is switched on afterwards, so that `why` has to redact what it shows."""
    off = {name: {"enabled": False} for name in COLUMNS[1:-1]}
    with create_project({"text": FORMATS["jsonl"]}, stages=off, releases={"v1": {}}) as directory:
        _write_documents(data_directory, directory, int(1e6 * scale * _DOCUMENT_BYTES))
        print_header("Command", "Seconds")
        print_row(*_time_command(directory, "`run`, with `dedup` and a release", "run"))
        config = orjson.loads((directory / "corpus.yaml").read_bytes())
        del config["stages"]["pii"]
        (directory / "corpus.yaml").write_bytes(orjson.dumps(config))
        for label, seconds in _time_queries(directory):
            print_row(label, seconds)


def time_status(data_directory: Path, scale: float) -> None:
    """The stores are made without Dagster, and that of the many files ends after `collect`."""
    print_header("Store", "`status`", "`run`, with nothing to do", "`why`, a miss")
    snapshots, files = int(SNAPSHOTS * scale), int(FILES * scale)
    stores = {
        f"{snapshots:,} snapshots": (SHAPES["small snapshots"], snapshots * TINY, "dedup"),
        f"{files:,} files": (Case("text", inputs.write_empty_files, 0), files, "collect"),
    }
    for label, (case, size, until) in stores.items():
        with create_project({"text": case}) as directory, LocalExecutor(1) as executor:
            case.write(data_directory, directory / "in/text", size)
            source = load_project(directory / "corpus.yaml").get_source("text")
            for snapshot, stage in product(discovery.list_snapshots(source), list_stages_until(source, until)):
                materialize_stage(source, snapshot, stage, RunContext(source.store, executor))
            commands = ((["status"], 0), (["run", "--until", until], 0), (["why", _LAST], 1))
            print_row(label, *(run_corpus(directory, *command)[0] for command in commands))


def main() -> None:
    parts: dict[str, Callable[[Path, float], None]] = {
        "formats": partial(time_runs, FORMATS),
        "shapes": partial(time_runs, SHAPES),
        "commands": time_commands,
        "status": time_status,
        "ui": time_ui,
    }
    usual = list(parts)
    parts |= {"ui-all": partial(time_ui, names=FORMATS), "million": time_million}
    parts |= {name: partial(time_runs, {name: case}) for name, case in (FORMATS | SHAPES).items()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the large inputs")
    parser.add_argument("--only", nargs="+", choices=parts, default=usual, metavar="PART", help=", ".join(parts))
    options = parser.parse_args()
    data_directory = options.data.resolve()
    _time_run(data_directory, FORMATS["warc"], TINY)  # fills the caches of bytecode and kernels
    for name in options.only:
        parts[name](data_directory, options.scale)


if __name__ == "__main__":
    main()
