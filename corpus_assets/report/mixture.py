"""The report section of a built release, from its manifest."""

from collections.abc import Mapping

import pandas as pd

from corpus_assets.release.manifest import ReleaseManifest, Size
from corpus_assets.report import charts
from corpus_assets.report.blocks import Card, Panel, Table, compute_share


def describe_stale_release(name: str) -> str:
    return f"Its snapshots or settings have changed since it was built. `corpus release {name} --rebuild` updates it."


def build_release_panel(manifest: ReleaseManifest, is_stale: bool) -> Panel:
    figures = {
        "documents": manifest.documents,
        "tokens": manifest.tokens,
        "pinned snapshots": len(manifest.inputs),
        "revision": manifest.revision,
    }
    cards = [
        *_build_domain_cards(manifest),
        *_build_size_cards("Language", manifest.languages),
        *_build_size_cards("Source", manifest.sources),
    ]
    cards += [_build_pool_card(manifest), _build_decontamination_card(manifest), *_build_phase_cards(manifest)]
    note = f"Out of date. {describe_stale_release(manifest.name)}" if is_stale else ""
    return Panel(manifest.name, cards, note, figures={name: f"{value:,}" for name, value in figures.items()})


def _build_domain_cards(manifest: ReleaseManifest) -> list[Card]:
    names = sorted({*manifest.weights, *manifest.realised}, key=lambda name: (-manifest.shares.get(name, 0), name))
    frame = pd.DataFrame(
        {
            "Domain": names,
            "Weight": [float(manifest.weights.get(name, 0)) for name in names],
            "Share": [float(manifest.shares.get(name, 0)) for name in names],
            "Tokens": [manifest.realised.get(name, Size()).tokens for name in names],
            "Available": [manifest.available.get(name, Size()).tokens for name in names],
            "Epochs": [manifest.epochs.get(name, 0) for name in names],
        }
    )
    series = [
        charts.build_bar_series("weight asked for", names, frame["Weight"], charts.BEFORE),
        charts.build_bar_series("share realised", names, frame["Share"], charts.RELEASED),
    ]
    return [
        Card("Weights against shares", charts.build_bar_chart(series, "group", "token share")),
        Card("Domains", Table.from_frame(frame, formats={"Epochs": "{:.2f}"})),
    ]


def _build_size_cards(title: str, sizes: Mapping[str, Size]) -> list[Card]:
    rows = [(name, size.documents, size.tokens) for name, size in sizes.items()]
    frame = pd.DataFrame(rows, columns=[title, "Documents", "Tokens"])
    frame = frame.sort_values("Tokens", ascending=False, kind="stable")
    frame["Share"] = compute_share(frame["Tokens"], frame["Tokens"].sum())
    return [Card(f"{title}s", Table.from_frame(frame), "Of the prose." if title == "Language" else "")] if rows else []


def _build_pool_card(manifest: ReleaseManifest) -> Card:
    """Build the table from the `pool` step's metrics, which count each document once, so that the rows add up."""
    causes = manifest.steps["pool"].metrics
    documents = {
        "Kept in the pinned snapshots": sum(pin.kept for pin in manifest.inputs),
        "Not selected": causes.get("unselected", 0),
        "Duplicates across sources and snapshots": manifest.duplicates,
        "Overlaps with benchmarks": causes.get("contaminated", 0),
        "Held out for validation": causes.get("validation", 0),
        "Available for training": sum(size.documents for size in manifest.available.values()),
        "Released, with repeats": manifest.documents,
    }
    return Card("Pool", Table.from_frame(pd.DataFrame(documents.items(), columns=["Step", "Documents"])))


def _build_decontamination_card(manifest: ReleaseManifest) -> Card:
    if not manifest.contaminated:
        return Card("Decontamination", None, "The documents were not checked against any benchmark.")
    frame = pd.DataFrame(sorted(manifest.contaminated.items()), columns=["Benchmark", "Documents dropped"])
    return Card("Decontamination", Table.from_frame(frame))


def _build_phase_cards(manifest: ReleaseManifest) -> list[Card]:
    if len(manifest.phases) < 2:
        return []
    tokens = [{name: size.tokens for name, size in phase.realised.items()} for phase in manifest.phases]
    frame = pd.DataFrame(tokens, pd.Index([phase.name for phase in manifest.phases], name="phase")).fillna(0)
    return [
        Card(
            "Phases, in training order",
            charts.build_column_chart(frame, "tokens", charts.assign_colors(frame)),
            wide=True,
        )
    ]
