"""The terminal's live panel: the step, the count, the latest primitive, and the budget as bars."""

import math
import time

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from otalc_edge.budget.ledger import Ledger
from otalc_edge.loop import Run
from otalc_edge.motion.events import Primitive
from otalc_edge.result import Result

_REDRAW_S = 0.25


class LiveView:
    def __init__(self, run: Run, console: Console) -> None:
        self._run = run
        self._live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
        self._movement = ""
        self._drawn_s = -math.inf

    def __enter__(self) -> None:
        """The panel starts with the first frame, so that a download's progress has the terminal until then."""

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def update(self, result: Result) -> None:
        for event in result.events:
            if isinstance(event, Primitive):
                self._movement = event.describe()
        if self._run.analysis and time.monotonic() - self._drawn_s > _REDRAW_S:
            self._drawn_s = time.monotonic()
            self._live.start()
            self._live.update(self._panel(result, self._run.analysis.ledger), refresh=True)

    def _panel(self, result: Result, ledger: Ledger) -> RenderableType:
        counts = self._run.feed.counts()
        state = Table.grid(padding=(0, 2))
        state.add_column(style="dim", width=11)
        state.add_column(no_wrap=True, overflow="ellipsis")
        if result.uncertain:
            state.add_row("step", Text(f"{result.step} (uncertain)", "bold yellow"))
        else:
            state.add_row("step", Text(result.step, "bold green") if result.step else Text("none confirmed", "dim"))
        if result.confidence is not None:
            state.add_row("confidence", f"{result.confidence:.0%}")
        if result.keypoints is not None:
            state.add_row("repetitions", Text(str(result.count), "bold"))
            state.add_row("movement", Text(self._movement))
        state.add_row("frames", f"{counts.processed} processed, {counts.dropped} dropped")

        bars = Table.grid(padding=(0, 2))
        bars.add_column(style="dim", width=11)
        for stage, timing in ledger.lately().items():
            colour = "green" if timing.met else "red"
            bar = ProgressBar(timing.allowance_ms, timing.p99_ms, 24, complete_style=colour, finished_style=colour)
            bars.add_row(stage, bar, f"p99 {timing.p99_ms:6.1f} of {timing.allowance_ms:5.1f} ms")
        duration_s = self._run.feed.source.duration_s
        if 0 < duration_s < math.inf:
            bars.add_row()
            bars.add_row("progress", ProgressBar(duration_s, result.time_s, 24), self._progress(result.time_s))
        return Panel(Group(state, "", bars), title="otalc-edge", title_align="left", width=78)

    def _progress(self, time_s: float) -> str:
        duration_s, report = self._run.feed.source.duration_s, self._run.report()
        text = f"{time_s:.0f} of {duration_s:.0f} s"
        if report and time_s > 1:
            text += f", done in {max(0, duration_s - time_s) * report.elapsed_s / time_s:.0f} s"
        return text
