"""The loop of one rank that a launcher started. Requests and replies pass through torch.distributed."""

import json
import os
import select
import socket
import sys
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from typing import NoReturn

from ..placement import Placement, unpinned
from ..protocol import Backend, Json, Server

_COMMUNICATING = ("join", "run", "gradient_norm", "profile")
_NO_TIMEOUT = timedelta(days=20)  # the suite has its own


def _abort(rank: int, status: str, message: str) -> NoReturn:
    """The launcher then ends the other ranks, and the suite finds this line in its output."""
    print(f"rank {rank}: {status}: {message}", file=sys.stderr, flush=True)
    os._exit(1)


def _abort_after_hangup(descriptor: int) -> None:
    """Rank 0 may be waiting in a collective when the suite dies."""
    poll = select.poll()
    poll.register(descriptor, select.POLLRDHUP)
    poll.poll()
    time.sleep(2)
    _abort(0, "failed", "dnnsweep has disconnected")


def serve_rank(start: Callable[[Placement], Backend], setup: Json) -> NoReturn:
    rank, ranks = setup["rank"], setup["ranks"]
    server = Server(start, rank, lambda: dist.barrier())
    description = server.reply(json.dumps({"request": "describe", **setup["placement"]}).encode())
    import torch.distributed as dist  # only now, as describing places PyTorch's threads

    with unpinned():
        dist.init_process_group(
            "gloo", None, _NO_TIMEOUT, ranks, rank, dist.FileStore(setup["rendezvous"], ranks)
        )
    if rank == 0:
        os.set_inheritable(setup["descriptor"], False)
        threading.Thread(target=_abort_after_hangup, args=[setup["descriptor"]], daemon=True).start()
        suite = socket.socket(fileno=setup["descriptor"]).makefile("rwb")
    while True:
        lines = [suite.readline() if rank == 0 else b""]
        dist.broadcast_object_list(lines)
        if not lines[0]:
            dist.destroy_process_group()
            os._exit(0)
        name = json.loads(lines[0])["request"]
        reply = {**description, "setup": setup} if name == "describe" else server.reply(lines[0])
        if reply["status"] != "ok" and name in _COMMUNICATING:
            _abort(rank, reply["status"], reply["message"])  # the others may be waiting for this one
        replies = [None] * ranks if rank == 0 else None
        dist.gather_object(reply, replies)
        if rank == 0:
            suite.write(json.dumps({"status": "ok", "replies": replies}).encode() + b"\n")
            suite.flush()
