"""Pictures of a study's results."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deap_gpso.plot.canvas import BLUE, PLAIN_TEXT, axes_or_new, scale_for


def convergence(
    results: Any,
    *,
    problem: str | None = None,
    column: str = "fitness",
    band: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw the fitness of each method's answer so far: the median run, in a band of quartiles.

    Args:
        results: The table that `experiments.run_study` returns.
        problem: Which problem to show, if the table has several.
        column: "fitness", or one of the problem's `measures`, such as an error on test data.
        band: Draw the quartiles, which hide each other where methods are many.
        ax: Where to draw.
    """
    from deap_gpso.experiments import curves  # needs pandas, as `results` did

    names = list(results["problem"].unique())
    if problem not in names and (problem is not None or len(names) > 1):
        raise ValueError(f"Expected problem= to be one of {names}, got {problem!r}.")
    problem = names[0] if problem is None else problem
    results = results[results["problem"] == problem]
    table = curves(results, column=column)
    ax = axes_or_new(ax)
    lines = {}
    for method, runs in table.groupby("method", sort=False):
        quartiles = runs.groupby("evaluations")[column].quantile([0.25, 0.5, 0.75]).unstack()
        (line,) = ax.plot(quartiles[0.5], label=str(method))
        if band:
            low, high = quartiles[0.25], quartiles[0.75]
            ax.fill_between(quartiles.index, low, high, facecolor=line.get_color(), alpha=0.18)
        lines[str(method)] = line
    for text in ax.legend(lines.values(), lines).get_texts():
        text.update(PLAIN_TEXT)
    ax.set(xlabel="evaluations", yscale=scale_for(table[column]))
    label = "best fitness so far" if column == "fitness" else column
    if column == "fitness" and "front" in results and results["front"].notna().any():
        label = "hypervolume"
    elif column == "fitness" and "noisy" in results and results["noisy"].eq(True).any():
        label = "fitness of the answer, scored afresh"
    ax.set_ylabel(label, **PLAIN_TEXT)
    ax.set_title(problem, **PLAIN_TEXT)
    return ax


def strip(runs: Any, column: str, styles: Mapping[str, Mapping[str, Any]], *, ax: Axes) -> Axes:
    """Draw a dot for each run, in its method's style, and a bar at each method's median."""
    groups = dict(list(runs.groupby("method", sort=False)[column]))
    for row, (method, values) in enumerate(groups.items()):
        style = styles.get(method, {"color": BLUE})
        ax.plot(values, [row] * len(values), "o", ms=4, alpha=0.7, **style)
        ax.plot(values.median(), row, "|", ms=14, mew=2, color="black")
    ax.set_yticks(range(len(groups)), groups, **PLAIN_TEXT)
    ax.set(xlabel=column, ylim=(len(groups) - 0.5, -0.5))
    ax.tick_params(which="minor", labelbottom=False)  # they overlap on a short logarithmic axis
    return ax


def sweep(results: Any, first: str, second: str) -> Figure:
    """Draw the mean fitness at each pair of two settings, by problem and crossover."""
    figure = Figure(figsize=(10, 6), layout="constrained")
    figure.suptitle("Mean best fitness")
    rows = figure.subplots(2, 3)
    for axes, (problem, runs) in zip(rows, results.groupby("problem"), strict=True):
        means = runs.groupby(["crossover", "second", "first"])["fitness"].mean()
        low, high = means.min(), means.max()
        for ax, crossover in zip(axes, runs["crossover"].unique(), strict=True):
            grid = means[crossover].unstack("first")
            ax.imshow(grid, origin="lower", cmap="Blues", vmin=low, vmax=high, aspect="auto")
            for (row, column), value in grid.stack().dropna().items():
                place = grid.columns.get_loc(column), grid.index.get_loc(row)
                colour = "white" if value > low + 0.6 * (high - low) else "black"
                ax.text(*place, f"{value:.0f}", ha="center", va="center", color=colour)
            ax.set_xticks(range(grid.shape[1]), grid.columns)
            ax.set_yticks(range(grid.shape[0]), grid.index)
            ax.set(title=f"{problem}, {crossover}", xlabel=first, ylabel=second)
    return figure


def share_legend(axes: Any, **options: Any) -> None:
    """Replace the legends of a figure's panels by that of the first, outside them."""
    for ax in axes:
        if legend := ax.get_legend():
            legend.remove()
    axes[0].figure.legend(*axes[0].get_legend_handles_labels(), frameon=False, **options)
