"""Pictures of trees and of a crossover."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from deap import gp
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from deap_gpso.plot.canvas import GREY, PLAIN_TEXT, axes_or_new
from deap_gpso.trees.geometry import Node, Tree, depths, subtree_ends
from deap_gpso.trees.identity import node_label
from deap_gpso.trees.references import check_size, expanded
from deap_gpso.trees.region import common_region, single_layout

MAX_NODES = 5000
FIRST, SECOND, BOTH, NEITHER = "parent 1", "parent 2", "both", "neither"
_FILLS = {FIRST: "#a6d3f0", SECOND: "#fbd48b", BOTH: "#e2e2e2", NEITHER: "white"}
_REGION: dict[str, Any] = {"color": "#7fd1b9", "linewidth": 5, "zorder": 0}
_LARGEST_FONT, _FONT = 11, 8  # points; a new figure is sized for the second
_LETTER, _LINE = 0.62, 1.55  # a label's width for each letter, and its height, in font sizes


def tree(individual: Tree, *, ax: Axes | None = None) -> Axes:
    """Draw a tree of up to 5,000 nodes. A wide one lies on its side, to keep it readable.

    Examples:
        >>> from deap_gpso.problems import SantaFeAnt
        >>> ax = tree(SantaFeAnt().toolbox().individual())
    """
    check_size(individual, MAX_NODES, "draw")
    individual = expanded(individual)
    sketch = _Sketch(individual)
    ax = _blank(ax, sketch.inches(sketch.is_wide))
    fills = [_FILLS[FIRST if node.arity else BOTH] for node in individual]
    sketch.draw(ax, fills, sketch.is_wide, sketch.font_for(ax, sketch.is_wide))
    return ax


def crossover(parent1: Tree, parent2: Tree, child: Tree, *, ax: Axes | None = None) -> Axes:
    """Draw two parents with their common region, and a child coloured by where it came from.

    Examples:
        >>> from deap_gpso import cxConvex, cxWeightedHomologous, problems
        >>> parents = problems.Sextic().toolbox().population(2)
        >>> ax = crossover(*parents, cxConvex(parents, (0.5, 0.5), cxWeightedHomologous))
    """
    sketches = [_Sketch(individual) for individual in (parent1, child, parent2)]
    sideways = any(sketch.is_wide for sketch in sketches)
    widths, heights = np.array([sketch.inches(sideways) for sketch in sketches]).T
    ax = _blank(ax, (max(widths.sum(), 7), heights.max() + 0.8))
    shares = widths / widths.sum()
    panels = [
        ax.inset_axes((left + 0.01, 0, share - 0.02, 1))
        for left, share in zip(shares.cumsum() - shares, shares, strict=True)
    ]
    font = min(sketch.font_for(at, sideways) for sketch, at in zip(sketches, panels, strict=True))
    region1, region2 = zip(*common_region(parent1, parent2), strict=True)
    origins = inheritance(parent1, parent2, child)
    parts = [
        (FIRST, [FIRST] * len(parent1), region1),
        ("child", origins, ()),
        (SECOND, [SECOND] * len(parent2), region2),
    ]
    for sketch, panel, (title, kinds, region) in zip(sketches, panels, parts, strict=True):
        sketch.draw(panel, [_FILLS[kind] for kind in kinds], sideways, font, set(region))
        panel.set_title(title)
    keys: list[Any] = [
        Patch(facecolor=fill, edgecolor=GREY, label=f"from {kind}")
        for kind, fill in _FILLS.items()
        if kind in origins
    ]
    keys.insert(0, Line2D([], [], label="common region", **_REGION))
    ax.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=5, frameon=False)
    return ax


def inheritance(parent1: Tree, parent2: Tree, child: Tree) -> list[str]:
    """Explain a child as a swap within the common region, or else as one moved subtree."""
    kept1, kept2 = _kept(parent1, child), _kept(parent2, child)
    kinds = [[NEITHER, SECOND], [FIRST, BOTH]]
    origins = [kinds[index in kept1][index in kept2] for index in range(len(child))]
    if NEITHER not in origins:
        return origins
    for recipient, donor, own, other in (
        (parent1, parent2, FIRST, SECOND),
        (parent2, parent1, SECOND, FIRST),
    ):
        if moved := _moved_subtree(recipient, donor, child):
            return [other if index in moved else own for index in range(len(child))]
    return origins


def _kept(parent: Tree, child: Tree) -> set[int]:
    return {
        index
        for index, other in common_region(child, parent)
        if node_label(child[index]) == node_label(parent[other])
    }


def _moved_subtree(recipient: Tree, donor: Tree, child: Tree) -> range | None:
    """Return the smallest subtree of the donor that turns the recipient into the child."""
    base, source, made = ([node_label(node) for node in tree] for tree in (recipient, donor, child))
    offered = {tuple(source[start:end]) for start, end in enumerate(subtree_ends(donor))}
    cuts = zip(subtree_ends(recipient), subtree_ends(child), strict=False)
    for start, (stop, end) in reversed(list(enumerate(cuts))):
        if (
            made[:start] + made[end:] == base[:start] + base[stop:]
            and tuple(made[start:end]) in offered
        ):
            return range(start, end)
    return None


def _blank(ax: Axes | None, size: tuple[float, float]) -> Axes:
    blank = axes_or_new(ax, size)
    blank.set_axis_off()
    if ax is None:
        figure: Any = blank.figure
        figure.draw_without_rendering()  # the font is chosen from the size that the layout gives
    return blank


class _Sketch:
    """Leaves stand evenly in order, and each function stands midway over its children."""

    def __init__(self, individual: Tree) -> None:
        nodes = single_layout(individual).nodes
        self.labels = [_label(node) for node in nodes]
        self.edges = np.array(gp.graph(nodes)[1], int).reshape(-1, 2)
        self.depth = np.array(depths(nodes))
        is_leaf = np.array([not node.arity for node in nodes])
        self.leaves, self.levels = int(is_leaf.sum()), int(self.depth.max()) + 1
        self.place = is_leaf.cumsum() - 1.0
        children: dict[int, list[int]] = {}
        for parent, child in self.edges:
            children.setdefault(parent, []).append(child)
        for parent in sorted(children, reverse=True):
            self.place[parent] = self.place[children[parent]].mean()
        self.label_width = _LETTER * max(map(len, self.labels)) + 1.4
        self.is_wide = self.leaves * self.label_width > 45

    def extent(self, sideways: bool) -> tuple[float, float]:
        """Return the width and height that the tree needs, in font sizes."""
        if sideways:
            return self.levels * (self.label_width + 0.8), self.leaves * _LINE
        return self.leaves * self.label_width, self.levels * 2.2 * _LINE

    def inches(self, sideways: bool) -> tuple[float, float]:
        width, height = np.clip(np.array(self.extent(sideways)) * _FONT / 72 + 0.3, 2.5, 40)
        return width, height

    def font_for(self, ax: Axes, sideways: bool) -> float:
        points = np.array(ax.get_window_extent().size) * 72 / ax.figure.dpi
        return float(np.clip(min(points / self.extent(sideways)), 1, _LARGEST_FONT))

    def draw(
        self,
        ax: Axes,
        fills: Sequence[str],
        sideways: bool,
        font: float,
        region: Collection[int] = (),
    ) -> None:
        spots = np.column_stack([self.depth, self.place] if sideways else [self.place, self.depth])
        ax.add_collection(LineCollection(spots[self.edges].tolist(), color=GREY, linewidth=0.8))
        shared = [spots[edge] for edge in self.edges if edge[1] in region]
        ax.add_collection(LineCollection(shared, **_REGION))
        for index, (label, fill) in enumerate(zip(self.labels, fills, strict=True)):
            edge = (
                {"ec": _REGION["color"], "lw": 1.5} if index in region else {"ec": GREY, "lw": 0.5}
            )
            box = {"boxstyle": "round,pad=0.2", "fc": fill, **edge}
            x, y = spots[index]
            ax.text(x, y, label, ha="center", va="center", size=font, bbox=box, **PLAIN_TEXT)
        width, height = spots.max(axis=0) + 0.5
        ax.set(xlim=(-0.5, width), ylim=(height, -0.5))
        ax.set_axis_off()


def _label(node: Node) -> str:
    if isinstance(node, gp.Primitive):
        text = node.name
    else:
        text = f"{node.value:.3g}" if isinstance(node.value, float) else node.format()
    text = " ".join(text.split())
    return text if len(text) <= 20 else text[:19] + "…"
