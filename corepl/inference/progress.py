"""A progress bar on standard error, which appears once a run has taken a second."""

import threading
import time
from typing import Any

PATIENCE = 1.0
_WITH_BAR = "|{bar:30}| {desc}, {elapsed}, {remaining} to go"


class Progress:
    """Shows how far the present jobs have come, after any `heading` of what is known so far."""

    def __init__(self, shown: bool) -> None:
        self.shown = shown
        self.heading = ""
        self._runs = 1
        self._finished = 0
        self._passed: dict[int, int] = {}  # checkpoints, in each run under way
        self._expected = 0  # checkpoints in a run, once one has finished
        self._started = time.monotonic()
        self._bar: Any = None
        self._lock = threading.Lock()

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self.shown = False
            if self._bar is not None:
                self._bar.close()

    def begin(self, runs: int) -> None:
        """Starts counting a new set of runs."""
        with self._lock:
            self._runs, self._finished, self._expected, self._passed = runs, 0, 0, {}
            self._draw()

    def passed(self, run: int, checkpoints: int) -> None:
        with self._lock:
            self._passed[run] = checkpoints
            self._draw()

    def finished(self, run: int) -> None:
        with self._lock:
            self._expected = max(self._expected, self._passed.pop(run, 0))
            self._finished += 1
            self._draw()

    def _draw(self) -> None:
        elapsed = time.monotonic() - self._started
        if not self.shown or elapsed < PATIENCE:
            return
        steps = max(self._passed.values(), default=0)
        words = [self.heading] if self.heading else []
        words += [f"{self._finished} of {self._runs} runs" if self._runs > 1 else "running"]
        words += [f"step {steps:,}"] if steps else []
        under_way = sum(count / max(self._expected, count, 1) for count in self._passed.values())
        done = min(self._finished + (under_way if self._expected else 0), self._runs)
        if self._bar is None:
            self._bar = self._new_bar()
            self._bar.start_t -= elapsed
        # Nobody knows how many checkpoints a first run has, or how many rounds are to come.
        has_end = self._runs > 1 and not self.heading
        self._bar.bar_format = _WITH_BAR if has_end else "{desc}, {elapsed}"
        self._bar.total = self._runs
        self._bar.set_description_str(", ".join(words), refresh=False)
        self._bar.update(done - self._bar.n)

    def _new_bar(self) -> Any:
        from tqdm import tqdm

        return tqdm(desc="running", total=self._runs, leave=False, smoothing=0, miniters=0)
