"""Reports and attention as figures. Needs the extra `plot`."""

from __future__ import annotations

import io
import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import matplotlib.figure
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.ticker import PercentFormatter

from icl_lab.estimates import Estimate
from icl_lab.output import notice, proper_name
from icl_world import InputError, Tokens, unknown

if TYPE_CHECKING:
    from icl_lab.report import Report

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = {"small": "#E69F00", "small_long": "#009E73", "large": "#0072B2", "bayes": "#222222"}
OTHER_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#E69F00", "#999999"]
CHINESE_FONTS = ("Microsoft YaHei", "PingFang SC", "Hiragino Sans GB", "Noto Sans CJK")
MOST_PANELS = 36
KINDS = ("lines", "bars", "boxes")

Series = Mapping[Any, Estimate]  # by x


class Canvas(matplotlib.figure.Figure):
    def savefig(self, *arguments: Any, **options: Any) -> None:
        installed = {font.name for font in font_manager.fontManager.ttflist}
        fonts = ["DejaVu Sans", *sorted(f for f in installed if f.startswith(CHINESE_FONTS))]
        for text in self.findobj(Text):
            text.set(fontfamily=fonts)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            super().savefig(*arguments, **options)
        if any("missing from" in str(warning.message) for warning in caught):
            notice("Some letters are drawn as boxes; install a font such as Noto Sans CJK.")

    def _repr_png_(self) -> bytes:  # what a notebook shows
        self.savefig(image := io.BytesIO(), format="png", dpi=100)
        return image.getvalue()


def draw(report: Report) -> Canvas:
    table, figure = report.table, report.table.figure
    if not figure:
        raise InputError(f"{table.name} has no figure; give its @table one")
    x, names = figure.x or table.rows[-1], (*table.keys, "predictor", "metric")
    for given, known in (x, names), (figure.series, names), (figure.kind or "bars", KINDS):
        if given not in known:
            raise unknown("word in Figure", given, known)
    # Whatever else tells two numbers apart gets a panel of its own, so that none hides another.
    others = [k for k in names if k not in (x, figure.series, *figure.ignore)]
    cells = [
        (address, estimate)
        for address, estimate in report.cells()
        if x in address and all(address.get(k) in kept for k, kept in figure.where.items())
    ]
    varying = [key for key in others if len({address.get(key) for address, _ in cells}) > 1]
    panels: dict[str, dict[Any, dict[Any, Estimate]]] = {}
    for address, estimate in cells:
        named = [(key, address[key]) for key in varying if key in address]
        title = ", ".join(proper_name(v) if isinstance(v, str) else f"{k}={v}" for k, v in named)
        panels.setdefault(title, {}).setdefault(address[figure.series], {})[address[x]] = estimate

    heading, shown = table.title, list(panels)[:MOST_PANELS]
    if len(shown) < len(panels):
        heading += f" (the first {len(shown)} of {len(panels)} panels)"
    columns = 2 if len(shown) == 4 else min(len(shown), 3)
    rows = math.ceil(len(shown) / columns)
    canvas = Canvas(figsize=(11.4 if columns > 2 else 9, 1 + 3.2 * rows), layout="constrained")
    canvas.suptitle(textwrap.fill(heading, 100), parse_math=False)
    metrics = {address["metric"] for address, _ in cells}
    series = list(dict.fromkeys(address[figure.series] for address, _ in cells))
    legend: dict[str, Any] = {}
    for index, title in enumerate(shown):
        axes = canvas.add_subplot(rows, columns, index + 1, xlabel=x)
        draw_panel(axes, panels[title], figure.kind, series)
        axes.set_title(title, parse_math=False)
        if index % columns == 0:
            axes.set_ylabel(figure.y_label or (min(metrics) if len(metrics) == 1 else ""))
        handles, labels = axes.get_legend_handles_labels()
        legend |= dict(zip(labels, handles, strict=True))
    entries, across = (legend.values(), legend), min(len(legend), 6)
    canvas.legend(*entries, loc="outside lower center", ncols=across, frameon=False)
    return canvas


def draw_panel(
    axes: Axes, panel: Mapping[Any, Series], kind: str = "", names: Sequence[Any] = ()
) -> None:
    """`names` are the series of all the panels, so that each keeps its colour."""
    ticks = list(dict.fromkeys(x for series in panel.values() for x in series))
    kind = kind or ("bars" if isinstance(ticks[0], str) else "lines")
    measured = all(isinstance(tick, float) for tick in ticks)  # k and step stand at even distances
    width = 0.8 / len(panel)
    for index, (name, series) in enumerate(panel.items()):
        colour = COLOURS.get(name, OTHER_COLOURS[[*names, *panel].index(name) % len(OTHER_COLOURS)])
        style: dict[str, Any] = {"color": colour, "label": proper_name(name)}
        x = np.array([tick if measured else ticks.index(tick) for tick in series], float)
        value, low, high = np.array([(e.value, e.low, e.high) for e in series.values()]).T
        if kind == "lines":  # later lines are thinner and their dots smaller, so that all show
            size = 1 - index / len(panel)
            style |= {"markersize": 2 + 8 * size, "linewidth": 0.7 + 2.5 * size}
            axes.plot(x, value, "o--" if name == "bayes" or index > 6 else "o-", **style)
            axes.fill_between(x, low, high, color=colour, alpha=0.12, linewidth=0)
        elif kind == "bars":  # the edge shows a bar of height 0
            x += (index + 0.5) * width - 0.4
            error = np.nan_to_num(np.abs([value - low, high - value]), posinf=0)
            axes.bar(x, value, width, yerr=error, ecolor="#999999", edgecolor=colour, **style)
        else:
            x += (index + 0.5) * width - 0.4
            axes.boxplot(
                [estimate.samples for estimate in series.values()],
                positions=x,
                widths=0.85 * width,
                whis=(0, 100),
                patch_artist=True,
                boxprops={"facecolor": colour, "alpha": 0.5},
                medianprops={"color": colour, "linewidth": 2.5},
                label=style["label"],
            )
        if (gaps := x[np.isnan(value)]).size:
            low_down: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "color": "#CC0000"}
            label = f"{style['label']}: undefined"
            axes.plot(gaps, np.full_like(gaps, 0.08), "x", label=label, **low_down)

    if not measured:
        words = [textwrap.shorten(str(tick), 40) or str(tick)[:40] for tick in ticks]
        slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        crowded = sum(map(len, words)) > 30
        axes.set_xticks(range(len(ticks)), words, parse_math=False, **(slant if crowded else {}))
    axes.spines[["top", "right"]].set_visible(False)
    estimates = [e for series in panel.values() for e in series.values() if e.defined]
    if all(estimate.is_rate for estimate in estimates):
        axes.set_ylim(-0.03, 1.05)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    elif max(estimate.value for estimate in estimates) > 100:
        axes.set_yscale("log")


def draw_attention(prompt: Tokens, weights: Mapping[str, np.ndarray]) -> Canvas:
    """Where the last token looks. Each array is (layer, head, token, token)."""
    heights = [4 + w.shape[0] * w.shape[1] for w in weights.values()]
    size = min(max(7, 2.5 + 0.22 * len(prompt)), 40), 1 + 0.17 * sum(heights)
    canvas = Canvas(figsize=size, layout="constrained")
    grid = canvas.subplots(len(weights), squeeze=False, height_ratios=heights)
    for (axes,), (name, w) in zip(grid, weights.items(), strict=True):
        heads = [f"layer {i + 1} head {j + 1}" for i, j in np.ndindex(w.shape[:2])]
        last = w[:, :, -1].reshape(len(heads), -1)  # (layer and head, token)
        image = axes.imshow(last, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        axes.set_title(f"{name}: where the last token looks")
        axes.set_xticks(range(len(prompt)), prompt, rotation=90, parse_math=False)
        axes.set_yticks(range(len(heads)), heads, fontsize=7)
    canvas.colorbar(image, ax=grid, label="share of the attention", aspect=40)
    return canvas
