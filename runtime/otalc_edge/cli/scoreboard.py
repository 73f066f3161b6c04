"""Prints scores and tuning results for people."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from otalc_edge.cleaning.prediction_files import USUAL_FPS
from otalc_edge.cleaning.search import Method, Trial
from otalc_edge.cleaning.tuning import Tuning
from otalc_edge.cli.terminal import stderr
from otalc_edge.scoring.scores import OVERLAPS, Scores

_CONFUSIONS_SHOWN = 8


def print_scores(rows: dict[str, Scores], console: Console) -> None:
    table = _table("", "accuracy", "Edit", *(f"F1@{level}" for level in OVERLAPS))
    for name, scores in rows.items():
        table.add_row(name, *(f"{value:.2f}" for value in (scores.accuracy, scores.edit, *scores.f1.values())))
    console.print(table)


def print_details(
    scores: Scores, console: Console, unit: tuple[str, float] = ("s", 1.0), *, per_class: bool = True
) -> None:
    """Delay, boundary error, each class's scores, and the commonest confusions.

    `unit` is a name, and how many make a second.
    """
    unit_name, rate = unit
    spreads = {"Delay to confirmation": scores.delay, "Boundary error": scores.boundary_error}
    for name, spread in spreads.items():
        if spread is not None:
            console.print(
                f"{name}: median {spread.median_s * rate:.2f} {unit_name}, mean {spread.mean_s * rate:.2f}, "
                f"9 in 10 within {spread.p90_s * rate:.2f}, worst {spread.worst_s * rate:.2f}"
            )
    if per_class:
        table = _table("step", "segments", "precision", "recall", "F1@50")
        for row in scores.per_class():
            table.add_row(
                Text(row.label), str(row.segments), *(f"{x:.1f}" for x in (row.precision, row.recall, row.f1_50))
            )
        console.print(table)
    mistakes = [mistake for mistake in scores.confusions() if mistake.share >= 5][:_CONFUSIONS_SHOWN]
    console.print("Most confused:" if mistakes else "No step is taken for another for 5% of its time.")
    for mistake in mistakes:
        console.print(
            f"  {mistake.truth} taken for {mistake.predicted}: {mistake.duration_s * rate:.1f} {unit_name}, "
            f"{mistake.share:.0f}% of its time"
        )


def print_tuning(tuning: Tuning, console: Console) -> None:
    """Each cleaner at its best within the delay, then the one chosen."""
    table = _table(f"Within {tuning.max_delay_s:g} s", "accuracy", "Edit", "F1@50", "delay", "settings")
    table.columns[-1].justify, table.columns[-1].no_wrap = "left", False
    for method in Method:
        tried = [trial for trial in tuning.trials if trial.method is method]
        if trial := tried[0] if method is Method.RAW else tuning.best(method, tuning.max_delay_s):
            figures = (f"{value:.1f}" for value in (trial.accuracy, trial.edit, trial.f1_50))
            table.add_row(method.value, *figures, _delay(trial), trial.detail, style="bold" * (trial is tuning.chosen))
        elif tried:
            table.add_row(method.value, "", "", "", "", "too slow")
    console.print(table)
    if not tuning.within_delay:
        console.print(
            f"The chosen setting confirms steps in {_delay(tuning.chosen)}, not within {tuning.max_delay_s:g} s."
        )
    moved = f"; boundaries moved by {-tuning.settings.offset_s:+.2f} s" if tuning.settings.offset_s else ""
    console.print(f"Chosen: {tuning.chosen.method.value} ({tuning.chosen.detail}{moved})")
    print_scores({"cleaned": tuning.scores, "as known live": tuning.scores.as_known()}, console)
    print_details(tuning.scores, console, per_class=False)


def print_trade(tuning: Tuning, console: Console) -> None:
    """What less delay would cost, and more would buy."""
    limits_s = [tuning.max_delay_s * factor for factor in (0.25, 0.5, 1, 1.5, 2, 3)]
    table = _table("Score by delay", *(f"{limit_s:.3g} s" for limit_s in limits_s))
    for method in Method:
        if any(trial.method is method for trial in tuning.trials):
            best = (tuning.best(method, limit_s) for limit_s in limits_s)
            table.add_row(method.value, *("-" if trial is None else f"{trial.score:.1f}" for trial in best))
    console.print(table)
    console.print(
        "Score is the mean of accuracy, Edit and F1@50. Delay is the median, from true start to confirmation."
    )


def print_assumed_rate() -> None:
    stderr.print(f"Taking {USUAL_FPS:g} labels a second; --label-fps gives another rate.")


def _delay(trial: Trial) -> str:
    return "-" if trial.delay is None else f"{trial.delay_s:.2f} s"


def _table(first: str, *others: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column(first, overflow="fold", min_width=19)
    for name in others:
        table.add_column(name, justify="right", no_wrap=True)
    return table
