"""Runs commands up to a deadline, and logs their output as it arrives."""

import ctypes
import os
import shlex
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

BIN = Path(__file__).resolve().parent / "bin"
DNNSWEEP = BIN / "dnnsweep"

_MAX_LOG_BYTES = 15 * 2**20
_MAX_COMMAND_BYTES = 2**20  # of the log, so that one command cannot fill it
_KEPT_LINES = 1000
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


def die_with_parent() -> None:
    """Has the kernel kill this process when its parent ends, even by SIGKILL."""
    _prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


class Log:
    """Commands run side by side, so every line has the time and the label of its command."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)
        self._start = time.monotonic()

    def write(self, label: str, line: str) -> int:
        """Returns the number of bytes written."""
        if self._file.tell() > _MAX_LOG_BYTES:
            return 0
        return self._file.write(f"{time.monotonic() - self._start:4.0f} s [{label}] {line}\n".encode())


class Outcome(NamedTuple):
    status: int | None  # None if the deadline ended the command, or had passed
    text: str  # the end of its output


@dataclass(frozen=True)
class Commands:
    log: Log
    deadline: float

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def share(self, fraction: float) -> "Commands":
        """The same with only a fraction of the time that is left."""
        return replace(self, deadline=time.monotonic() + fraction * self.seconds_left())

    def run(self, label: str, *command: str | Path, variables: Mapping[str, str] | None = None) -> Outcome:
        words = [str(word) for word in command]
        if self.seconds_left() <= 0:
            self.log.write(label, "not started, as no time is left")
            return Outcome(None, "")
        self.log.write(label, f"$ {shlex.join(words)}")
        with subprocess.Popen(
            words,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, **(variables or {})},
            encoding="utf-8",
            errors="replace",
            preexec_fn=die_with_parent,
        ) as process:
            timer = threading.Timer(self.seconds_left(), process.kill)
            timer.daemon = True
            timer.start()
            text = self._follow(label, process)
            status = process.wait()
            timer.cancel()
        timed_out = status == -signal.SIGKILL and self.seconds_left() <= 0
        self.log.write(label, "timed out" if timed_out else f"exit status {status}")
        return Outcome(None if timed_out else status, text)

    def _follow(self, label: str, process: "subprocess.Popen[str]") -> str:
        lines: deque[str] = deque(maxlen=_KEPT_LINES)
        room = _MAX_COMMAND_BYTES
        for line in process.stdout or []:
            lines.append(line)
            if room > 0:
                room -= self.log.write(label, line.rstrip()[:room])
                if room <= 0:
                    self.log.write(label, "the rest of its output is left out")
        return "".join(lines)
