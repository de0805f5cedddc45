"""A report as a PNG file. Needs the extra `plot`."""

import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import PercentFormatter

from icl_lab.estimates import Estimate
from icl_lab.tables import Figure, Report

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
PREDICTOR_COLOURS = {
    "small": "#E69F00",
    "small_long": "#009E73",
    "large": "#0072B2",
    "bayes": "#222222",
}
OTHER_COLOURS = ["#999999", "#D55E00", "#56B4E9", "#CC79A7", "#009E73", "#E69F00", "#0072B2"]

Series = dict[Any, Estimate]  # by x


def draw(report: Report, figure: Figure, folder: Path) -> Path:
    panels: dict[Any, dict[Any, Series]] = {}
    metrics = {}
    for address, estimate in report.cells():
        wanted = all(address.get(key) in values for key, values in figure.where.items())
        if wanted and figure.x in address:
            panel = panels.setdefault(address.get(figure.panels or ""), {})
            panel.setdefault(address[figure.series], {})[address[figure.x]] = estimate
            metrics[address["metric"]] = True

    columns = min(len(panels), 3)
    rows = -(-len(panels) // columns)
    canvas = Canvas(figsize=(max(7.5, 3.8 * columns), 0.9 + 3.1 * rows), layout="constrained")
    canvas.suptitle(textwrap.fill(report.table.title, 85 if columns < 3 else 125), parse_math=False)
    for index, (title, panel) in enumerate(panels.items()):
        axes = canvas.add_subplot(rows, columns, index + 1)
        draw_panel(axes, figure, panel)
        axes.set_title(str(title or ""), parse_math=False)
        if len(metrics) == 1 and index % columns == 0:
            axes.set_ylabel(figure.y_label or next(iter(metrics)))
    handles, labels = canvas.axes[0].get_legend_handles_labels()
    canvas.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    path = folder / f"{report.table.name}.png"
    canvas.savefig(path, dpi=110)
    return path


def draw_panel(axes: Axes, figure: Figure, panel: dict[Any, Series]) -> None:
    ticks = list(dict.fromkeys(x for series in panel.values() for x in series))
    width = 0.8 / len(panel)
    for index, (name, series) in enumerate(panel.items()):
        colour = PREDICTOR_COLOURS.get(name, OTHER_COLOURS[index % len(OTHER_COLOURS)])
        label = "Bayes" if name == "bayes" else str(name)
        x = np.array([ticks.index(tick) for tick in series])
        side_by_side = x - 0.4 + (index + 0.5) * width
        value, low, high = np.array([(e.value, e.low, e.high) for e in series.values()]).T
        if figure.kind == "lines":  # later dots are smaller, so that equal lines all show
            style = "--" if name == "bayes" else "o-"
            axes.plot(x, value, style, color=colour, markersize=max(3, 9 - 2 * index), label=label)
            axes.fill_between(x, low, high, color=colour, alpha=0.12, linewidth=0)
        elif figure.kind == "bars":
            error = np.nan_to_num(np.abs([value - low, high - value]), posinf=0)
            axes.bar(
                side_by_side, value, width, yerr=error, color=colour, ecolor="#777777", label=label
            )
        else:
            axes.boxplot(
                [estimate.samples for estimate in series.values()],
                positions=side_by_side,
                widths=0.85 * width,
                whis=(0, 100),
                patch_artist=True,
                boxprops={"facecolor": colour, "alpha": 0.5},
                medianprops={"color": colour, "linewidth": 2.5},
                label=label,
            )

    names = [textwrap.shorten(str(tick), 40) or str(tick)[:40] for tick in ticks]
    crowded = sum(map(len, names)) > 30
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if crowded else {}
    if len(ticks) > 12:
        slant = {"rotation": 90, "fontsize": 8}
    axes.set_xticks(range(len(ticks)), names, parse_math=False, **slant)
    axes.set_xlabel(figure.x)
    axes.spines[["top", "right"]].set_visible(False)
    estimates = [e for series in panel.values() for e in series.values() if e.defined]
    if all(estimate.is_rate for estimate in estimates):
        axes.set_ylim(-0.03, 1.05)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    elif max(estimate.value for estimate in estimates) > 100:
        axes.set_yscale("log")
