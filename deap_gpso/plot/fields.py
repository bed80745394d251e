"""Pictures of a vector field, and of a swarm's flight through it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from deap_gpso.plot.canvas import BLUE, GREY, ORANGE, PLAIN_TEXT, axes_or_new
from deap_gpso.vectorfield import Flight, VectorField

LAND = "#d9c9a3"
_ARROWS = 20  # along the longer side, at most


def vector_field(field: VectorField, *, time: float = 0, ax: Axes | None = None) -> Axes:
    """Draw a field as arrows, with its land, in the coordinates of its dataset if it has one.

    Examples:
        >>> ax = vector_field(VectorField.named("tornado"))
    """
    chart = _Chart(field, ax)
    chart.show(time)
    return chart.ax


def flight_paths(flight: Flight, *, optimum: int = 0, run: int = 0, ax: Axes | None = None) -> Axes:
    """Draw the field with the particles' paths in one case of `simulate(..., paths=True)`.

    Examples:
        >>> from deap_gpso.vectorfield import simulate
        >>> ax = flight_paths(simulate(VectorField.named("tornado"), paths=True))
    """
    return _Scene(flight, optimum, run, ax).ax


def compare_flights(
    flights: Mapping[str, Flight], *, optimum: int = 0, run: int = 0, figure: Any = None
) -> Figure:
    """Draw `flight_paths` of several named flights side by side, such as a rule's and PSO's."""
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure(figsize=(5 * len(flights), 6), layout="constrained")
    axes = figure.subplots(1, len(flights), squeeze=False)[0]
    for ax, (name, flight) in zip(axes, flights.items(), strict=True):
        _Scene(flight, optimum, run, ax, f"{name}\n")
    drawn: Figure = figure
    return drawn


def animate_flight(
    flight: Flight, *, optimum: int = 0, run: int = 0, ax: Axes | None = None
) -> FuncAnimation:
    """Return `flight_paths` as an animation, to `save` as a GIF or show with `to_jshtml`."""
    scene = _Scene(flight, optimum, run, ax)
    figure: Any = scene.ax.figure
    return FuncAnimation(figure, scene.show, frames=len(scene.positions), interval=120)


class _Chart:
    """The axes, the land and the arrows."""

    def __init__(self, field: VectorField, ax: Axes | None) -> None:
        self.field, self.ax = field, axes_or_new(ax, (5, 5.4))
        x_axis, y_axis = field.axes
        self.unit = " m" if x_axis.units else ""
        xlim, ylim = self.place(np.transpose(field.bounds)).T
        if field.land.any():
            style: dict[str, Any] = {"cmap": ListedColormap(["none", LAND]), "origin": "lower"}
            self.ax.imshow(field.land, extent=(*xlim, *ylim), interpolation="nearest", **style)
        self._draw_arrows()
        self.ax.set(xlim=xlim, ylim=ylim, aspect=y_axis.scale / x_axis.scale)
        for axis, drawn in ((x_axis, self.ax.xaxis), (y_axis, self.ax.yaxis)):
            label = f"{axis.name} ({axis.units})" if axis.units else axis.name
            drawn.set_label_text(label, **PLAIN_TEXT)

    def place(self, points: Any) -> Any:
        """Points in the dataset's coordinates, without the jump at a longitude's seam."""
        origin, scale = np.transpose([(axis.origin, axis.scale) for axis in self.field.axes])
        return origin + points / scale

    def show(self, time: float) -> None:
        if self._arrows is not None:
            self._arrows.set_UVC(*(part[self._shown][self._wet] for part in self.field.at(time)))

    def _draw_arrows(self) -> None:
        field, sides = self.field, np.diff(self.field.bounds).ravel()
        spacing = sides.max() / _ARROWS
        counts = field.land.shape[::-1]
        strides = [min(math.ceil(spacing * n / s), n) for n, s in zip(counts, sides, strict=True)]
        self._shown: Any = (..., *(slice(step // 2, None, step) for step in reversed(strides)))
        self._wet = ~field.land[self._shown]
        u, v = (part[self._shown][..., self._wet] for part in (field.u, field.v))
        self._arrows = None
        if not (longest := np.hypot(u, v).max(initial=0)):
            return
        x, y = self.place(np.transpose([c[self._shown][self._wet] for c in field.centres()])).T
        scale = longest * sides[0] / (1.3 * spacing)
        style: dict[str, Any] = {"color": GREY, "alpha": 0.7, "pivot": "middle"}
        self._arrows = self.ax.quiver(x, y, 0 * x, 0 * y, scale=scale, scale_units="width", **style)
        key = float(f"{longest:.1g}")
        label = f"{key:,g}{self.unit} a {'step' if field.push == 'drift' else 'cell'}"
        keyed = self.ax.quiverkey(self._arrows, 0.9, 0.04, key, label, labelpos="W", color="black")
        keyed.text.set(fontsize="small", bbox={"color": "white", "alpha": 0.8, "pad": 1})
        keyed.set_zorder(5)


class _Scene:
    """A chart with one swarm on it."""

    def __init__(
        self, flight: Flight, optimum: int, run: int, ax: Axes | None, heading: str = ""
    ) -> None:
        if flight.paths is None:
            raise ValueError("This flight kept no paths. Make it with simulate(..., paths=True).")
        self._chart = chart = _Chart(flight.field, ax)
        self.ax = ax = chart.ax
        self.positions = chart.place(flight.paths.positions[optimum, run])
        self._heading = heading
        misses = flight.paths.global_bests[optimum, run] - flight.optima[optimum]
        self._distances = np.hypot(*misses.T)
        self._best_values = flight.paths.best_values[optimum, run]
        x, y = self.positions[..., 0], self.positions[..., 1]
        self._lines = ax.plot(x, y, color=BLUE, linewidth=0.7, alpha=0.45)
        ax.scatter(x[0], y[0], s=16, facecolors="white", edgecolors=BLUE, label="start", zorder=3)
        self._dots = ax.scatter(x[-1], y[-1], s=16, c=BLUE, label="particle", zorder=3)
        star: dict[str, Any] = {"marker": "*", "s": 220, "c": ORANGE, "edgecolors": "black"}
        ax.scatter(*chart.place(flight.optima[optimum]), label="optimum", zorder=4, **star)
        handles = ax.get_legend_handles_labels()[0]
        handles += [Patch(color=LAND, label="land")] if flight.field.land.any() else []
        below: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 4}
        ax.legend(handles=handles, borderaxespad=3.5, columnspacing=1, frameon=False, **below)
        self.show(len(self.positions) - 1)

    def show(self, time: int) -> list[Any]:
        self._chart.show(time)
        for particle, line in enumerate(self._lines):
            line.set_data(*self.positions[: time + 1, particle].T)
        self._dots.set_offsets(self.positions[time])
        best = f"best value {self._best_values[time]:.3g}"
        away = f"{float(f'{self._distances[time]:.3g}'):,.10g}{self._chart.unit} away"
        self.ax.set_title(f"{self._heading}step {time}: {best}, {away}", **PLAIN_TEXT)
        return [*self._lines, self._dots]
