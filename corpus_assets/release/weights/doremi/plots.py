"""Plots of the weights and losses as Markdown images, for Dagster's asset metadata."""

import base64
import io
import re
from itertools import cycle

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from corpus_assets.release.weights.doremi.records import Curves, DoremiResult

_DASHES = ("solid", "dashed", "dotted", "dashdot")
_STYLES = [(colormaps["tab10"](number), dash) for dash in _DASHES for number in range(10)]
_LEGEND_ROWS = 14
_LABEL_LENGTH = 20


def render_plots(learned: DoremiResult) -> dict[str, str]:
    """Render the last round's plots as Markdown, by metadata key. A single domain has none."""
    if not learned.rounds:
        return {}
    last = learned.rounds[-1]
    losses = {"Proxy loss": last.proxy_loss, "Reference loss": last.reference_loss, "Excess loss": last.excess_loss}
    return {
        "weights_path": _render_image("The weights' path", last.steps, {"Weight": last.path}) + _render_table(learned),
        "losses": _render_image("The losses, in nats a token", last.steps, losses) + _render_table(learned),
    }


def _render_image(title: str, steps: list[int], panels: dict[str, Curves]) -> str:
    figure = Figure(figsize=(8, 1.6 + 1.8 * len(panels)), dpi=90, layout="constrained")
    column = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, (label, curves) in zip(column, panels.items(), strict=True):
        _plot_curves(axes, label, steps, curves)
    column[0].set_title(title)
    column[-1].set_xlabel("Step of the proxy")
    labels = [_format_label(number, name) for number, name in enumerate(curves, 1)]
    visible = slice(2 * _LEGEND_ROWS)
    columns = 1 + (len(labels) > _LEGEND_ROWS)
    figure.legend(column[0].lines[visible], labels[visible], loc="outside right upper", ncols=columns, frameon=False)
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return f"![{title}](data:image/png;base64,{base64.b64encode(png.getvalue()).decode()})\n\n"


def _plot_curves(axes: Axes, label: str, steps: list[int], curves: Curves) -> None:
    for values, (color, dash) in zip(curves.values(), cycle(_STYLES)):
        axes.plot(steps, values, linewidth=1.3, color=color, linestyle=dash)
    axes.set_ylabel(label)
    axes.grid(alpha=0.3)


def _format_label(number: int, name: str) -> str:
    """Return a legend label. Omit a `name` with Chinese, which the font lacks, or `$`, which starts a formula."""
    return f"{number} {name[:_LABEL_LENGTH]}" if re.fullmatch(r"[\w .-]+", name, re.ASCII) else str(number)


def _render_table(learned: DoremiResult) -> str:
    """Render a Markdown table of each line's domain and its weight after each round."""
    rounds = learned.rounds
    titles = [f"Round {number}" for number in range(1, len(rounds))]
    rows = [["Line", "Domain", *titles, "Weight"], ["---"] * (2 + len(rounds))]
    for number, name in enumerate(rounds[-1].path, 1):
        rows.append([str(number), _escape_markdown(name), *(f"{result.weights[name]:.4f}" for result in rounds)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _escape_markdown(text: str) -> str:
    """Escape `text` for Markdown, and collapse it to one line."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", " ".join(text.split()))
