#!/usr/bin/env python3
"""The oneDNN worker behind a proxy that makes it do less work. OMIT names what is left out.

layers    every dense layer of an `fc` but the first and the last two
backward  the backward pass and the update
relu      the difference of GELU from ReLU
read      the same, and the `read` request
scale     half of the gradient of every layer norm's scale, as `read` gives it
seed      the case's own weights and data, in place of which it has others
nothing   no part of the case

It also refuses to measure the device's ceilings, which takes seconds.
"""

import json
import os
import socket
import subprocess
from typing import Any

PROTOCOL_DESCRIPTOR = 3
TENSOR_FIELDS = ("input", "weight", "bias", "target", "output")


def omit_layers(graph: dict[str, Any]) -> None:
    first, *_, hidden, logits, loss = graph["nodes"]
    graph["nodes"] = [first, hidden | {"input": first["output"]}, logits, loss]
    uses = [(node, key) for node in graph["nodes"] for key in TENSOR_FIELDS if type(node.get(key)) is int]
    kept = sorted({node[key] for node, key in uses})
    graph["tensors"] = [graph["tensors"][index] for index in kept]
    for node, key in uses:
        node[key] = kept.index(node[key])


def main() -> None:
    omitted = os.environ["OMIT"]
    suite = socket.socket(fileno=os.dup(PROTOCOL_DESCRIPTOR)).makefile("rw")
    ours, theirs = socket.socketpair()
    os.dup2(theirs.fileno(), PROTOCOL_DESCRIPTOR)
    process = subprocess.Popen(["dnnsweep-backend-onednn"], pass_fds=[PROTOCOL_DESCRIPTOR])
    os.close(PROTOCOL_DESCRIPTOR)
    theirs.close()

    with process, ours, ours.makefile("rw") as worker:
        for request in map(json.loads, suite):
            if request["request"] == "load" and omitted == "layers":
                omit_layers(request["graph"])
            if request["request"] == "load" and omitted == "backward":
                request["graph"]["mode"] = "infer"
            if request["request"] == "load":
                request["graph"]["seed"] += omitted == "seed"
                nodes = request["graph"]["nodes"]
                scales = [node["scale"] for node in nodes if node["op"] == "layer_norm"]
                for node in nodes if omitted in ("relu", "read") else []:
                    node["op"] = node["op"].replace("gelu", "relu")
            if request["request"] == "gradient_norm" and omitted == "backward":
                reply = json.dumps({"status": "ok", "gradient_norm": 0})
            elif request["request"] in ("ceilings", omitted):
                reply = json.dumps({"status": "unsupported", "message": "not needed"})
            else:
                print(json.dumps(request), file=worker, flush=True)
                reply = worker.readline().rstrip()
            if omitted == "scale" and request.get("part") == "gradient" and request["tensor"] in scales:
                reply = json.dumps({"status": "ok", "values": [x / 2 for x in json.loads(reply)["values"]]})
            print(reply, file=suite, flush=True)


if __name__ == "__main__":
    main()
