"""Standard error: warnings, notes, and a progress bar for phases that take long."""

import sys
import threading
import time
from typing import Any

from pslpy.errors import printable

_PATIENCE = 1.0  # seconds before a phase earns a bar
_BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"


class Console:
    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._lock = threading.RLock()
        self._phase, self._began = "", 0.0
        self._bar: Any = None

    def note(self, text: str) -> None:
        self.clear()
        print(printable(text), file=sys.stderr)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            self.note(f"warning: {message}")

    def progress(self, phase: str, share: float | None, note: str) -> None:
        if not sys.stderr.isatty():
            return
        with self._lock:
            if phase != self._phase:
                self.clear()
                self._phase, self._began = phase, time.monotonic()
            if self._bar is None and time.monotonic() - self._began > _PATIENCE:
                from tqdm import tqdm

                self._bar = tqdm(desc=phase, total=1.0, leave=False, bar_format=_BAR, miniters=0)
            if self._bar is not None:
                self._bar.set_postfix_str(printable(note), refresh=False)
                self._bar.update(min(max(share or 0.0, 0.0), 1.0) - self._bar.n)

    def clear(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.close()
                self._bar = None
