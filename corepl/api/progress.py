"""A progress bar on standard error, which appears once a run has taken a second."""

import threading
import time
from typing import Any

PATIENCE = 1.0


class Progress:
    def __init__(self, runs: int, shown: bool) -> None:
        self.shown = shown
        self._runs = runs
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
        words = [f"{self._finished} of {self._runs} runs" if self._runs > 1 else "running"]
        words += [f"step {steps:,}"] if steps else []
        under_way = sum(count / max(self._expected, count, 1) for count in self._passed.values())
        done = min(self._finished + (under_way if self._expected else 0), self._runs)
        if self._bar is None:
            self._bar = self._new_bar()
            self._bar.start_t -= elapsed
        self._bar.set_description_str(", ".join(words), refresh=False)
        self._bar.update(done - self._bar.n)

    def _new_bar(self) -> Any:
        from tqdm import tqdm

        # Nobody knows how many checkpoints a first run has, so a lone run gets no bar.
        layout = "|{bar:30}| {desc}, {elapsed}, {remaining} to go"
        layout = layout if self._runs > 1 else "{desc}, {elapsed}"
        style = {"bar_format": layout, "leave": False, "smoothing": 0, "miniters": 0}
        return tqdm(desc="running", total=self._runs, **style)
