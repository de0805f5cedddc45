"""Reports and attention as figures. Needs the extra `plot`."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.ticker import PercentFormatter

from icl_lab.display.fonts import chinese_font, drawable
from icl_lab.display.sentences import called, gloss, joined, translated
from icl_lab.display.views import Figure, View
from icl_lab.estimates import Estimate
from icl_world import Tokens, notice, say, unknown

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = {"small": "#E69F00", "small_long": "#009E73", "large": "#0072B2", "bayes": "#222222"}
COLOURS["labels_only"] = "#CC79A7"
COLOURS |= {f"aligned_{strength}": "#D55E00" for strength in ("weak", "medium", "strong", "narrow")}
OTHER_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#E69F00", "#999999"]
MOST_PANELS = 36
DOTS_AN_INCH = 200  # a figure is then wider than a projector's 1920 pixels
TEXT_SIZE = 13
KINDS = ("lines", "bars", "boxes")

Series = Mapping[Any, Estimate]  # by x


class Canvas(matplotlib.figure.Figure):
    def savefig(self, *arguments: Any, **options: Any) -> None:
        options.setdefault("dpi", DOTS_AN_INCH)
        for text in self.findobj(Text):
            if not text.get_text().isascii() and (font := chinese_font()):
                text.set_fontfamily([*dict.fromkeys([*text.get_fontfamily(), font])])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            super().savefig(*arguments, **options)
        if any("missing from" in str(warning.message) for warning in caught):
            notice("Some letters are drawn as boxes; install a font that has them.")

    def _repr_png_(self) -> bytes:  # what a notebook shows
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=90)
        return image.getvalue()


@dataclass
class Panel:
    title: str
    figure: Figure  # with its labels filled in
    trained_k: int | None  # where x is k: the last that training has shown
    lang: str
    series: dict[Any, dict[Any, Estimate]] = field(default_factory=dict)  # by name, and then by x
    baselines: dict[Any, float] = field(default_factory=dict)  # by x


def panels_of(
    view: View, figure: Figure, trained_k: int | None = None, lang: str = "en"
) -> list[Panel]:
    """Whatever else tells two numbers apart gets a panel of its own, so that none hides another."""
    x = figure.x or view.rows[-1]
    names = (*view.keys, "predictor", "metric")
    for given, known in (x, names), (figure.series, names), (figure.kind or "bars", KINDS):
        if given not in known:
            raise unknown("word in Figure", given, known)
    cells = [cell for cell in view.cells(figure.where) if x in cell[0]]
    others = [key for key in names if key not in (x, figure.series, *figure.ignore)]
    varying = [key for key in others if len({address.get(key) for address, _, _ in cells}) > 1]

    metrics = {address["metric"] for address, _, _ in cells}
    x_label = figure.x_label or ", ".join([x, *figure.ignore])
    y_label = figure.y_label or (min(metrics) if len(metrics) == 1 else "")
    figure = replace(figure, x_label=on_axis(x_label, lang), y_label=on_axis(y_label, lang))

    panels: dict[str, Panel] = {}
    for address, estimate, baseline in cells:
        named = [view.name_of(key, address[key]) for key in varying if key in address]
        title = translated(joined(map(called, named), ", "), lang)
        tick = translated(address[x], lang)
        if figure.ignore:
            tick = "\n".join(str(translated(address[key], lang)) for key in (x, *figure.ignore))
        panel = panels.setdefault(
            title, Panel(title, figure, trained_k if x == "k" else None, lang)
        )
        panel.series.setdefault(address[figure.series], {})[tick] = estimate
        if baseline:
            panel.baselines[tick] = baseline.accuracy.value
    return list(panels.values())


def on_axis(label: str, lang: str) -> str:
    return gloss(label, lang, "axes") or translated(label, lang)


def draw(panels: Sequence[Panel], title: str, lang: str) -> Canvas:
    shown = panels[:MOST_PANELS]
    if len(shown) < len(panels):
        title = say("{} (the first {} of {} panels)", title, len(shown), len(panels))
    title = translated(title, lang)
    columns = 2 if len(shown) == 4 else max(1, min(len(shown), 3))
    rows = math.ceil(len(shown) / columns)
    size = 12 if columns > 2 else 10, max(5, 1.2 + 3 * rows)
    canvas = Canvas(figsize=size, layout="constrained")
    canvas.suptitle(textwrap.fill(title, 80), parse_math=False, fontsize=TEXT_SIZE + 3)

    names = list(dict.fromkeys(name for panel in panels for name in panel.series))
    legend: dict[str, Any] = {}
    for index, panel in enumerate(shown):
        axes = canvas.add_subplot(rows, columns, index + 1)
        draw_panel(axes, panel, names)
        axes.set_title(panel.title, parse_math=False, fontsize=TEXT_SIZE + 1)
        axes.set_xlabel(panel.figure.x_label, fontsize=TEXT_SIZE)
        if index % columns == 0:
            axes.set_ylabel(panel.figure.y_label, fontsize=TEXT_SIZE)
        handles, labels = axes.get_legend_handles_labels()
        legend |= dict(zip(labels, handles, strict=True))
    canvas.legend(
        legend.values(),
        legend,
        loc="outside lower center",
        ncols=len(legend) or 1 if len(legend) < 5 else 3,
        frameon=False,
        fontsize=TEXT_SIZE,
    )
    return canvas


def draw_panel(axes: Axes, panel: Panel, names: Sequence[Any] = ()) -> None:
    """`names` are the series of all the panels, so that each keeps its colour."""
    ticks = list(dict.fromkeys(x for series in panel.series.values() for x in series))
    kind = panel.figure.kind or ("bars" if isinstance(ticks[0], str) else "lines")
    measured = all(isinstance(tick, float) for tick in ticks)  # k and step stand at even distances

    def places(some_ticks: Iterable[Any]) -> np.ndarray:
        return np.array([tick if measured else ticks.index(tick) for tick in some_ticks], float)

    count = len(panel.series)
    for index, (name, series) in enumerate(panel.series.items()):
        other_colour = OTHER_COLOURS[[*names, *panel.series].index(name) % len(OTHER_COLOURS)]
        label = called(str(name))
        style = {"color": COLOURS.get(name, other_colour), "label": translated(label, panel.lang)}
        x = places(series)
        if kind == "lines":
            dashed = name in ("bayes", "labels_only") or index >= len(OTHER_COLOURS)
            draw_line(axes, x, series, 1 - index / count, dashed, style)
        else:
            width = 0.8 / count
            x += (index + 0.5) * width - 0.4
            (draw_bars if kind == "bars" else draw_boxes)(axes, x, series, width, style)
        gaps = x[[not estimate.defined for estimate in series.values()]]
        if gaps.size:
            low_down: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "color": "#CC0000"}
            label = translated(say("{}: undefined", label), panel.lang)
            axes.plot(gaps, np.full_like(gaps, 0.08), "x", label=label, **low_down)
    if panel.baselines:
        x = places(panel.baselines)
        reach = 0.02 * np.ptp(places(ticks)) if measured else 0.5
        label = translated(say("baseline (one fixed answer)"), panel.lang)
        draw_baselines(axes, x, list(panel.baselines.values()), reach, label)
    unseen = [k for k in ticks if panel.trained_k and isinstance(k, int) and k > panel.trained_k]
    if unseen:
        left, right = places(unseen).min() - 0.5, places(unseen).max() + 0.3
        label = translated(say("past the training length"), panel.lang)
        axes.axvspan(left, right, color="#88888833", linewidth=0, label=label)
    if not measured:
        name_ticks(axes, ticks)
    scale(axes, [e for series in panel.series.values() for e in series.values() if e.defined])


def draw_line(
    axes: Axes, x: np.ndarray, series: Series, size: float, dashed: bool, style: dict[str, Any]
) -> None:
    """A later line gets a smaller `size`, so that it does not hide an earlier one."""
    value, low, high = np.array([(e.value, e.low, e.high) for e in series.values()]).T
    sizes: dict[str, Any] = {"markersize": 3 + 8 * size, "linewidth": 1 + 3 * size}
    axes.plot(x, value, "o--" if dashed else "o-", **sizes, **style)
    axes.fill_between(x, low, high, color=style["color"], alpha=0.12, linewidth=0)


def draw_bars(
    axes: Axes, x: np.ndarray, series: Series, width: float, style: dict[str, Any]
) -> None:
    value, low, high = np.array([(e.value, e.low, e.high) for e in series.values()]).T
    error = np.nan_to_num(np.abs([value - low, high - value]), posinf=0)
    edge = style["color"]  # which shows a bar of height 0
    axes.bar(x, value, width, yerr=error, ecolor="#999999", edgecolor=edge, **style)


def draw_boxes(
    axes: Axes, x: np.ndarray, series: Series, width: float, style: dict[str, Any]
) -> None:
    axes.boxplot(
        [estimate.samples for estimate in series.values()],
        positions=x,
        widths=0.85 * width,
        whis=(0, 100),
        patch_artist=True,
        boxprops={"facecolor": style["color"], "alpha": 0.5},
        medianprops={"color": style["color"], "linewidth": 3},
        label=style["label"],
    )


def draw_baselines(
    axes: Axes, x: np.ndarray, heights: list[float], reach: float, label: str
) -> None:
    starts, ends = x - reach, x + reach
    if len(set(heights)) == 1:  # one line, so that its dots are even
        starts, ends, heights = starts.min(keepdims=True), ends.max(keepdims=True), heights[:1]
    axes.hlines(heights, starts, ends, colors="#B00020", linestyles=":", linewidth=2, label=label)


def name_ticks(axes: Axes, ticks: Sequence[Any]) -> None:
    words = [str(tick)[:40] for tick in ticks]
    letters = sum(max(map(len, word.split("\n"))) for word in words)
    columns = axes.get_subplotspec().get_gridspec().ncols  # type: ignore[union-attr]
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    crowded = letters > 70 / columns
    axes.set_xticks(range(len(ticks)), words, parse_math=False, **(slant if crowded else {}))


def scale(axes: Axes, estimates: Sequence[Estimate]) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=TEXT_SIZE - 1)
    if all(estimate.is_rate for estimate in estimates):
        axes.set_ylim(-0.04, 1.05)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    elif max(estimate.value for estimate in estimates) > 100:
        axes.set_yscale("log")


def draw_attention(prompt: Tokens, weights: Mapping[str, np.ndarray], lang: str) -> Canvas:
    """Where the last token looks. Each array is (layer, head, token, token)."""
    lang = drawable(lang)
    heights = [4 + w.shape[0] * w.shape[1] for w in weights.values()]
    size = min(max(7, 2.5 + 0.22 * len(prompt)), 40), 1 + 0.17 * sum(heights)
    canvas = Canvas(figsize=size, layout="constrained")
    grid = canvas.subplots(len(weights), squeeze=False, height_ratios=heights)
    for (axes,), (name, w) in zip(grid, weights.items(), strict=True):
        heads = [say("layer {} head {}", i + 1, j + 1) for i, j in np.ndindex(w.shape[:2])]
        last = w[:, :, -1].reshape(len(heads), -1)  # (layer and head, token)
        image = axes.imshow(last, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        axes.set_title(translated(say("{}: where the last token looks", called(name)), lang))
        axes.set_xticks(range(len(prompt)), prompt, rotation=90, parse_math=False)
        axes.set_yticks(range(len(heads)), [translated(head, lang) for head in heads], fontsize=7)
    canvas.colorbar(
        image, ax=grid, label=translated(say("share of the attention"), lang), aspect=40
    )
    return canvas
