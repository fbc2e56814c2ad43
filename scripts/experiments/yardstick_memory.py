"""A proxy between dnnsweep and a worker, which logs the worker's resident memory for each case that it loads.

Usage: yardstick_memory.py LOG LABEL PROGRAM [ARGUMENT]...

The worker reads the clock itself, and this process sleeps while it runs, so timings are not affected.
"""

import json
import math
import os
import re
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

COLUMNS = ("resident_bytes", "idle_resident_bytes")  # the peak from the load on, and the size just before it
DESCRIPTOR = 3

Round = dict[str, Any]
"""One round of one case: the two columns, and the cells that identify its row."""


def peak_bytes(pid: int) -> int:
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(found[1]) if found else 0


def begin_round(pid: int, graph: dict[str, Any]) -> Round:
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # the peak starts again from the present size
    sizes = [math.prod(tensor["shape"]) for tensor in graph["tensors"] if tensor["role"] == "parameter"]
    cells = {key: graph[key] for key in ("mode", "precision", "optimizer")} | {"params": str(sum(sizes))}
    return {"cells": cells, "idle_resident_bytes": peak_bytes(pid)}


def relay(suite: socket.socket, worker: socket.socket, pid: int, log: Path, label: str) -> None:
    replies = worker.makefile("rb")
    known = {"backend": label}
    record: Round = {}

    def end_round() -> None:
        if "loss" in record:
            with log.open("a") as file:
                print(json.dumps(record | {"resident_bytes": peak_bytes(pid)}), file=file)
        record.clear()

    for line in suite.makefile("rb"):
        request = json.loads(line)
        if request["request"] == "describe":
            known["threads"] = str(request["threads"])
        if request["request"] in ("load", "unload"):
            end_round()
        if request["request"] == "load":
            record |= begin_round(pid, request["graph"])
            record["cells"] |= known
        worker.sendall(line)
        if not (reply := replies.readline()):
            return
        if request["request"] == "loss":
            record.setdefault("loss", json.loads(reply).get("loss"))
        suite.sendall(reply)
    end_round()


def read_log(log: Path) -> list[Round]:
    return [json.loads(line) for line in log.read_text().splitlines()]


def peaks_of(row: dict[str, str], rounds: list[Round]) -> dict[str, str]:
    """The columns of the round with the lowest peak. A worker gets no case id, so the loss identifies it."""
    own = [
        record
        for record in rounds
        if all(row[column] in (cell, "") for column, cell in record["cells"].items())
        and math.isclose(float(row["loss"] or "nan"), record["loss"] or 0, rel_tol=1e-7)
    ]
    lowest = min(own, key=lambda record: record["resident_bytes"], default=None)
    return {column: str(lowest[column]) for column in COLUMNS} if lowest else {}


def main(log: str, label: str, *command: str) -> int:
    suite = socket.socket(fileno=os.dup(DESCRIPTOR))
    ours, theirs = socket.socketpair()
    os.dup2(theirs.fileno(), DESCRIPTOR)
    worker = subprocess.Popen(command, close_fds=False)
    theirs.close()
    os.close(DESCRIPTOR)
    with ours, suppress(ConnectionError):
        relay(suite, ours, worker.pid, Path(log), label)
    status = worker.wait()
    return 128 - status if status < 0 else status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
