"""Charts, with matplotlib's object interface, which needs no display."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import gaussian_filter

from mvdet.detections import Array
from mvdet.geometry.grid import Grid
from mvdet.plots.drawing import colour_of
from mvdet.plots.floor import FloorPlan
from mvdet.plots.fonts import families
from mvdet.scene import Scene


def _literal(text: object) -> str:
    """Users' names are shown as they are: not as formulas, and not hidden for a leading "_"."""
    return "\N{ZERO WIDTH SPACE}" + str(text).replace("$", r"\$")


class _Chart(Figure):
    """Its texts get our fonts, and matplotlib's settings for the process stay as they are."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        for text in self.findobj(Text):
            if not text.get_text().lstrip("\N{ZERO WIDTH SPACE}").isascii():
                text.set_fontfamily(families())
        super().savefig(*args, **kwargs)


def _axes(xlabel: str, ylabel: str, size: tuple[float, float] = (6.4, 4.8)) -> tuple[Figure, Axes]:
    figure = _Chart(size, dpi=110, layout="constrained")
    axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92")
    return figure, axes


def line_chart(
    curves: Mapping[str, Sequence[Any]],
    xlabel: str,
    ylabel: str,
    limits: tuple[float, float] | None = None,
    size: tuple[float, float] = (6.4, 4.8),
    **style: Any,
) -> Figure:
    figure, axes = _axes(xlabel, ylabel, size)
    for name, (x, y) in curves.items():
        axes.plot(x, y, label=_literal(name), **style)
    if limits:
        axes.set_ylim(limits[0], limits[1] * 1.02)
    if len(curves) > 1:
        figure.legend(frameon=False, loc="outside upper center", ncols=min(len(curves), 4))
    return figure


def label_with_dates(axes: Axes, start: datetime) -> None:
    """For an x axis in seconds from `start`."""

    def text(seconds: float, _: object) -> str:
        return (start + timedelta(seconds=seconds)).strftime("%H:%M:%S\n%Y-%m-%d")

    axes.xaxis.set_major_formatter(text)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("")


def bar_chart(groups: Mapping[str, Sequence[float]], names: Sequence[str], ylabel: str) -> Figure:
    figure, axes = _axes("", ylabel, (max(6.4, len(names) * 1.1), 4.8))
    axes.grouped_bar(dict(groups), tick_labels=[_literal(name) for name in names])
    figure.legend(frameon=False, loc="outside upper center", ncols=len(groups))
    return figure


def sweep_chart(rows: Sequence[Mapping[str, Any]], swept: Sequence[str]) -> Figure:
    """The first swept key runs along the axis, with a line for each combination of the others."""
    metric = next((key for key in ("accuracy", "moda", "miss_rate") if key in rows[0]), "run")
    curves: dict[str, tuple[list[str], list[float]]] = defaultdict(lambda: ([], []))
    for row in rows:
        x, y = curves[", ".join(f"{key.rpartition('.')[2]}={row[key]}" for key in swept[1:])]
        x.append(_literal(row[swept[0]]))
        y.append(row.get(metric, np.nan))
    return line_chart(curves, swept[0], metric, marker="o")


def _floor_axes(plan: FloorPlan) -> tuple[Figure, Axes]:
    grid = plan.area
    figure, axes = _axes("x (m)", "y (m)")
    pad = 0.04 * max(grid.extent)
    axes.set(xlim=np.add(grid.x, [-pad, pad]), ylim=np.add(grid.y, [-pad, pad]), aspect="equal")
    axes.fill(np.repeat(grid.x, 2), [*grid.y, *grid.y[::-1]], fill=False, edgecolor="0.6")
    for shapes, colour in ((plan.zones, "#1f6feb"), (plan.lines, "#b8860b")):
        for name, shape in shapes.items():
            axes.plot(*np.vstack([shape, shape[:1]]).T, color=colour, linewidth=1.4)
            ground = {"facecolor": "white", "edgecolor": colour, "boxstyle": "round,pad=0.2"}
            x, y = shape.mean(axis=0)
            axes.text(
                x,
                y,
                _literal(name),
                color=colour,
                ha="center",
                bbox=ground,
                clip_on=True,
            )
    return figure, axes


def _show_map(
    figure: Figure, axes: Axes, grid: Grid, values: Array, title: str, **style: Any
) -> Any:
    far = grid.origin + grid.cell * np.array(grid.shape[::-1])
    image = axes.imshow(
        values, origin="lower", extent=(grid.x[0], far[0], grid.y[0], far[1]), **style
    )
    return figure.colorbar(image, label=title, shrink=0.8)


def heat_chart(plan: FloorPlan, grid: Grid, people_per_frame: Array) -> Figure:
    figure, axes = _floor_axes(plan)
    density = gaussian_filter(people_per_frame, max(0.25 / grid.cell, 0.8)) / grid.cell**2
    norm = PowerNorm(0.6, 0, max(density.max(), 1e-3))
    _show_map(figure, axes, grid, density, "People per m², on average", cmap="magma_r", norm=norm)
    return figure


def coverage_chart(scene: Scene, grid: Grid, views: Array) -> Figure:
    figure, axes = _floor_axes(FloorPlan.of(scene))
    count = len(scene.rig)
    colours = colormaps["YlGnBu"].resampled(count + 1)
    bar = _show_map(
        figure,
        axes,
        grid,
        views,
        "Cameras that see a person there",
        cmap=colours,
        vmin=-0.5,
        vmax=count + 0.5,
    )
    bar.set_ticks(MaxNLocator(integer=True))
    for camera in scene.rig:
        axes.plot(*camera.centre[:2], "o", color="#d1242f")
        axes.annotate(
            _literal(camera.name),
            camera.centre[:2].tolist(),
            (5, 5),
            textcoords="offset points",
            backgroundcolor="white",
        )
    axes.autoscale()
    return figure


def tracks_chart(plan: FloorPlan, tracks: Mapping[int, Sequence[Array]]) -> Figure:
    figure, axes = _floor_axes(plan)
    for identity in sorted(tracks, key=lambda key: -len(tracks[key]))[:60]:
        xy = np.array(tracks[identity])
        colour = np.array(colour_of(identity)) / 300
        axes.plot(
            *xy.T, color=colour, linewidth=1.1, alpha=0.85, marker="o", markersize=4, markevery=[-1]
        )
    return figure


def errors_chart(plan: FloorPlan, misses: Array, false_alarms: Array) -> Figure:
    figure, axes = _floor_axes(plan)
    axes.plot(*misses.T, "o", color="#d1242f", fillstyle="none", label=f"missed ({len(misses)})")
    axes.plot(*false_alarms.T, "x", color="#8250df", label=f"false alarms ({len(false_alarms)})")
    figure.legend(frameon=False, loc="outside upper center", ncols=2)
    return figure


def frame_chart(plan: FloorPlan, found: Array, truth: Array, radius: float) -> Figure:
    """One frame's (N, 2) detections as dots, and its labels as rings of the matching radius."""
    figure, axes = _floor_axes(plan)
    for x, y in truth:
        axes.add_patch(Circle((x, y), radius, fill=False, edgecolor="0.45"))
    axes.plot(*found.T, ".", color="#1f6feb")
    return figure


def precision_recall_chart(curve: Array, chosen: Sequence[float]) -> Figure:
    """From (N, 2) recalls and precisions, in percent; `chosen` is the pair in use."""
    figure = line_chart({"": list(curve.T)}, "Recall (%)", "Precision (%)", (0, 100))
    figure.axes[0].set_xlim(0, 102)
    figure.axes[0].plot(*chosen, "o", color="#d1242f")
    return figure
