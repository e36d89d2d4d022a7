"""usage: ray_cluster.py MODEL FOLDER OUTPUT

Runs tercet.batch on two Ray nodes of one core on loopback. A picture that has a file
NAME.later beside it is a pipe. Once an actor waits at each of two, the second node is killed, and all become pictures.
"""

import contextlib
import os
import sys
import threading
import time
from pathlib import Path
from unittest import mock

os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}

import ray
from ray.cluster_utils import Cluster
from tercet import batch


def kill_midway(cluster, node, folder):
    pipes = [path.with_suffix("") for path in folder.glob("*.later")]
    writers = {}
    while len(writers) < 2:
        time.sleep(0.05)
        for pipe in set(pipes) - set(writers):
            with contextlib.suppress(OSError):  # It has no reader.
                writers[pipe] = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
    cluster.remove_node(node, allow_graceful=False)
    for pipe in pipes:
        Path(f"{pipe}.later").replace(pipe)
    for pipe, writer in writers.items():
        with contextlib.suppress(BrokenPipeError):
            os.write(writer, pipe.read_bytes())
        os.close(writer)
    print("killed a node")


def main():
    model, folder, output = map(Path, sys.argv[1:4])
    with mock.patch("ray._private.node.Node.start_api_server"):
        cluster = Cluster()
        quick = {"health_check_period_ms": 1000}
        settings = {"num_cpus": 1, "object_store_memory": 100 << 20, "include_dashboard": False}
        cluster.add_node(_system_config=quick, **settings)
        second = cluster.add_node(**settings)
    try:
        threading.Thread(target=kill_midway, args=(cluster, second, folder), daemon=True).start()
        sys.argv = ["batch", str(model), str(folder), "-o", str(output), "--address", cluster.address]
        batch.main()
    finally:
        ray.shutdown()
        cluster.shutdown()


main()
