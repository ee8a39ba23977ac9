"""Charts, with matplotlib's object interface, which needs no display."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.text import Annotation, Text
from matplotlib.ticker import MaxNLocator

from mvdet.detections import Array
from mvdet.geometry.grid import Grid
from mvdet.plots.drawing import AREA, LINE, ZONE, colour_of
from mvdet.plots.floor import FloorPlan
from mvdet.plots.fonts import families
from mvdet.plots.heat import density_of
from mvdet.plots.labels import apart
from mvdet.scene import Scene

_MAP_SIZE = (4.6, 4.4)
"""Inches. At a phone's width, its letters are still legible."""
_PLAN_CELLS = 400_000
_MARGIN = 25
_CAMERA_MARGIN = 70
"""Of those cells, around what a map shows. A camera's name stands beside it."""
_MOST_BARS = 15
"""In an inch. Beyond that, a chart has lines."""
_ON_WHITE = {AREA: "0.35", ZONE: "#1f6feb", LINE: "#9a6700"}
_NAME = "name"
"""Marks the texts that move out of each other's way."""


def _literal(text: object) -> str:
    """Users' names are shown as they are: not as formulas, and not hidden for a leading "_"."""
    return "\N{ZERO WIDTH SPACE}" + str(text).replace("$", r"\$")


class _Chart(Figure):
    """Its texts get our fonts, and matplotlib's settings for the process stay as they are."""

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        for text in self.findobj(Text):
            if not text.get_text().lstrip("\N{ZERO WIDTH SPACE}").isascii():
                text.set_fontfamily(families())
        self._part_names()
        super().savefig(*args, **kwargs)

    def _part_names(self) -> None:
        names = [name for name in self.findobj(Annotation) if name.get_gid() == _NAME]
        if names:
            self.draw_without_rendering()
            boxes = np.array([name.get_window_extent().padded(4).extents for name in names])
            for name, shift in zip(names, apart(boxes, self.axes[0].bbox.extents), strict=True):
                name.xyann = np.add(name.xyann, shift)


def _axes(xlabel: str, ylabel: str, size: tuple[float, float] = (6.4, 4.8)) -> tuple[Figure, Axes]:
    figure = _Chart(size, dpi=140, layout="constrained")
    axes = figure.add_subplot(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.5", alpha=0.16)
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
        _add_legend(figure)
    return figure


def _add_legend(figure: Figure) -> None:
    figure.legend(frameon=False, loc="outside upper center", ncols=int(figure.get_figwidth() / 1.8))


def label_with_dates(axes: Axes, start: datetime) -> None:
    """For an x axis in seconds from `start`."""

    def text(seconds: float, _: object) -> str:
        return (start + timedelta(seconds=seconds)).strftime("%H:%M:%S\n%Y-%m-%d")

    axes.xaxis.set_major_formatter(text)
    axes.xaxis.set_major_locator(MaxNLocator(int(axes.figure.bbox.width / 200), integer=True))
    axes.set_xlabel("")


def period_chart(
    curves: Mapping[str, Sequence[float]], periods: Sequence[str], ylabel: str, width: float
) -> Figure:
    """Of hours or days, of which a few are named. `width` is in inches."""
    figure, axes = _axes("", ylabel, (width, 3.2))
    places = np.arange(len(periods))
    series = {_literal(name): values for name, values in curves.items()}
    if len(periods) * (len(curves) + 1) <= _MOST_BARS * width:
        axes.grouped_bar(series, positions=places, group_spacing=1)
    else:
        for name, values in series.items():
            axes.plot(places, values, label=name, marker=".", markersize=2)
    named = slice(None, None, math.ceil(len(periods) / (0.8 * width)))
    axes.set_xticks(places[named], [period.replace(" ", "\n") for period in periods[named]])
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set_ylim(bottom=0)
    _add_legend(figure)
    return figure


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


def _name(axes: Axes, text: str, xy: Array, colour: str, offset: Any = (0, 0)) -> None:
    """`offset` is in pixels."""
    ground = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1.5}
    axes.annotate(
        _literal(text),
        tuple(xy),
        tuple(offset),
        textcoords="offset pixels",
        color=colour,
        fontsize=9,
        ha="center",
        va="center",
        bbox=ground,
        gid=_NAME,
        in_layout=False,
    )


def _floor_axes(plan: FloorPlan, beside: Sequence[Array] = ()) -> tuple[Figure, Axes]:
    """It shows the area, and the places `beside` it."""
    figure, axes = _axes("x (m)", "y (m)", _MAP_SIZE)
    shown = Grid.around(np.vstack([plan.area.corners, *beside]), _PLAN_CELLS)
    shown = shown.padded(_CAMERA_MARGIN if beside else _MARGIN)
    axes.set(xlim=shown.x, ylim=shown.y, aspect="equal")
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
    if plan.image:
        colours, covered = plan.image.under(shown.centres.reshape(*shown.shape, 2))
        # Its ink alone, so that it shows over a map of colours too.
        ink = np.zeros((*shown.shape, 4))
        ink[..., 3] = 0.6 * covered * (1 - colours.mean(axis=-1) / 255)
        axes.imshow(ink, origin="lower", extent=_extent(shown), zorder=1)
    if plan.polygon is None:
        axes.fill(*plan.area.corners.T, fill=False, edgecolor="0.6")
    for shape in plan.shapes:
        colour = _ON_WHITE[shape.colour]
        middle = shape.corners.mean(axis=0)
        axes.fill(*shape.corners.T, fill=False, edgecolor=colour, linewidth=1.4, zorder=2.5)
        if shape.name:
            at = shape.anchor.clip(plan.area.origin, plan.area.corners[2])
            _name(axes, shape.name, at, colour)
        for direction, way in plan.arrows(shape.name) if shape.is_line else ():
            axes.quiver(*middle, *way, color=colour, scale=0.04, scale_units="dots", zorder=2.5)
            _name(axes, direction, middle, colour, 48 * way)
    return figure, axes


def _extent(grid: Grid) -> tuple[float, float, float, float]:
    far = grid.origin + grid.cell * np.array(grid.shape[::-1])
    return grid.x[0], far[0], grid.y[0], far[1]


def _show_map(
    figure: Figure, axes: Axes, grid: Grid, values: Array, title: str, **style: Any
) -> Any:
    image = axes.imshow(values, origin="lower", extent=_extent(grid), **style)
    return figure.colorbar(image, label=title, location="bottom", shrink=0.8, aspect=30)


def heat_chart(plan: FloorPlan, grid: Grid, people_per_frame: Array) -> Figure:
    figure, axes = _floor_axes(plan)
    density = density_of(grid, people_per_frame)
    norm = PowerNorm(0.6, 0, max(density.max(), 1e-3))
    _show_map(figure, axes, grid, density, "People per m², on average", cmap="magma_r", norm=norm)
    return figure


def coverage_chart(scene: Scene, grid: Grid, views: Array) -> Figure:
    figure, axes = _floor_axes(FloorPlan.of(scene), [c.centre[:2] for c in scene.rig])
    count = len(scene.rig)
    colours = ListedColormap(colormaps["YlGnBu"](np.linspace(0, 0.6, count + 1)))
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
        _name(axes, camera.name, camera.centre[:2], "#d1242f", (0, 18))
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
    figure = line_chart({"": list(curve.T)}, "Recall (%)", "Precision (%)", (0, 100), _MAP_SIZE)
    figure.axes[0].set_xlim(0, 102)
    figure.axes[0].plot(*chosen, "o", color="#d1242f")
    return figure
