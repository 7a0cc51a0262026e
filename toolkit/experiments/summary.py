"""From an experiment's rows to a rate for each variant, with its interval."""

from statistics import NormalDist
from typing import TYPE_CHECKING, Any

from toolkit.errors import ToolkitError

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

_Z = NormalDist().inv_cdf(0.975)


def rates(results: "pandas.DataFrame", column: str = "right") -> "pandas.DataFrame":
    """How often `column` was true in each variant, with a 95% Wilson interval.

    Repeats of a question tend to agree, so the interval counts questions, not runs. Only a
    variant with a single question counts its runs.
    """
    import pandas

    usable = [name for name in results if pandas.api.types.is_bool_dtype(results[name])]
    if column not in usable:
        raise ToolkitError(f"{column!r} is not a yes-or-no column. Use one of {usable}.")
    if results[column].isna().all():
        raise ToolkitError(
            f"No run has a value for {column!r}. Look at `status` and `error`, and give each "
            "question its right answer: Question(text, tool)."
        )
    groups = results.groupby("variant", sort=False)
    table = {name: _rate(rows.dropna(subset=column), column) for name, rows in groups}
    return pandas.DataFrame.from_dict(table, orient="index").rename_axis("variant")


def _rate(rows: "pandas.DataFrame", column: str) -> dict[str, Any]:
    by_question = rows.groupby("question")[column].mean()
    counts = {"yes": int(rows[column].sum()), "runs": len(rows), "questions": len(by_question)}
    if rows.empty:
        return counts
    rate, n = float(by_question.mean()), len(by_question) if len(by_question) > 1 else len(rows)
    centre = (n * rate + _Z**2 / 2) / (n + _Z**2)
    reach = _Z * (n * rate * (1 - rate) + _Z**2 / 4) ** 0.5 / (n + _Z**2)
    low, high = max(0.0, min(rate, centre - reach)), min(1.0, max(rate, centre + reach))
    return counts | {"rate": rate, "low": low, "high": high}


def plot(results: "pandas.DataFrame", column: str = "right") -> "Figure":
    """Draw `rates`: a dot and an interval for each variant. The title says who answered."""
    from matplotlib import pyplot

    table = rates(results, column)
    figure, axes = pyplot.subplots(figsize=(7, 1.2 + 0.45 * len(table)), layout="constrained")
    pyplot.close(figure)  # or a notebook would show it twice
    places = range(len(table))
    axes.hlines(places, table["low"], table["high"], linewidth=6, alpha=0.35)
    axes.plot(table["rate"], places, "o")
    counts = zip(table.index, table["yes"], table["runs"], strict=True)
    axes.set_yticks(places, [f"{name}  {yes}/{n}" for name, yes, n in counts], parse_math=False)
    axes.set(xlim=(-0.02, 1.02), ylim=(len(table) - 0.5, -0.5))
    axes.set_xlabel(f"share of runs where {column!r} is true, with 95% interval", parse_math=False)
    sources = " and ".join(filter(None, results["source"].dropna().unique()))
    axes.set_title(f"{sources.capitalize()} replies", loc="left")
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)
    axes.grid(axis="x", alpha=0.25)
    return figure
