#!/usr/bin/env python3
"""A proxy for gate-trial.sh that forwards every request to a worker, and makes one case 20% slower.

SLOWED_WORKER is that worker. SLOWED_CASE is the case's index in the sweep, from 0, going by the
order in which graphs first arrive. SLOWED_GRAPHS is a file that keeps that order between processes.
With SLOWED_ONLY set, it refuses all other work.
"""

import hashlib
import io
import json
import math
import os
import socket
import subprocess
from pathlib import Path
from typing import Any

PROTOCOL_DESCRIPTOR = 3
FINGERPRINT_RUNS = 2  # an extra step in these would change the losses

Message = dict[str, Any]


def index_in_sweep(graph: object) -> int:
    record = Path(os.environ["SLOWED_GRAPHS"])
    known = record.read_text().split() if record.exists() else []
    digest = hashlib.sha256(json.dumps(graph).encode()).hexdigest()
    if digest not in known:
        known.append(digest)
        record.write_text("\n".join(known))
    return known.index(digest)


def ask(worker: io.BufferedRWPair, request: Message) -> Message:
    worker.write(json.dumps(request).encode() + b"\n")
    worker.flush()
    reply: Message = json.loads(worker.readline())
    return reply


def run_slowly(worker: io.BufferedRWPair, request: Message) -> Message:
    """Runs six steps for every five. The time is scaled to undo rounding the step count up."""
    wanted = request["steps"] * 6 / 5
    reply = ask(worker, request | {"steps": math.ceil(wanted)})
    if reply["status"] == "ok":
        reply["seconds"] *= wanted / math.ceil(wanted)
    return reply


def main() -> None:
    suite = socket.socket(fileno=os.dup(PROTOCOL_DESCRIPTOR)).makefile("rwb")
    ours, theirs = socket.socketpair()
    os.dup2(theirs.fileno(), PROTOCOL_DESCRIPTOR)
    process = subprocess.Popen([os.environ["SLOWED_WORKER"]], pass_fds=[PROTOCOL_DESCRIPTOR])
    os.close(PROTOCOL_DESCRIPTOR)
    theirs.close()

    chosen, runs = False, 0
    with process, ours, ours.makefile("rwb") as worker:
        for request in map(json.loads, suite):
            if request["request"] == "load":
                chosen, runs = index_in_sweep(request["graph"]) == int(os.environ["SLOWED_CASE"]), 0
            runs += request["request"] == "run"
            slowed = chosen and request["request"] == "run" and runs > FINGERPRINT_RUNS
            if "SLOWED_ONLY" in os.environ and not chosen and request["request"] != "describe":
                reply: Message = {"status": "unsupported", "message": "not the slowed case"}
            else:
                reply = run_slowly(worker, request) if slowed else ask(worker, request)
            suite.write(json.dumps(reply).encode() + b"\n")
            suite.flush()


if __name__ == "__main__":
    main()
