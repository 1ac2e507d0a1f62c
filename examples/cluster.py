"""A parameter server and two workers fit a line together, each in a process of its own.

    python examples/cluster.py          # Starts all three on this machine.
    python examples/cluster.py --sync   # Averages the two workers' gradients at every step.

To start a task by hand, in any order, give it the addresses and its own place among them:

    python examples/cluster.py --ps localhost:2222 --workers localhost:2223,localhost:2224 --job ps
"""

import argparse
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack

import numpy as np

import dfgraph as tf

STEPS = 100


def train(cluster: tf.train.ClusterSpec, server: tf.train.Server, task: int, sync: bool) -> None:
    workers, is_chief = cluster.num_tasks("worker"), task == 0
    x = np.random.default_rng(task).normal(size=32).astype(np.float32)  # Each has its own data.
    y = 3 * x - 1

    # Variables go to the parameter server, and everything else stays in this task.
    here = f"/job:worker/task:{task}"
    with tf.device(tf.train.replica_device_setter(worker_device=here, cluster=cluster)):
        slope, intercept = tf.Variable(0.0, name="slope"), tf.Variable(0.0, name="intercept")
        loss = tf.reduce_mean(tf.square(slope * x + intercept - y))
        optimizer: tf.train.Optimizer = tf.train.GradientDescentOptimizer(0.1)
        hooks: list[tf.train.SessionRunHook] = [tf.train.StopAtStepHook(last_step=STEPS)]
        if sync:
            optimizer = tf.train.SyncReplicasOptimizer(optimizer, workers, workers)
            hooks.append(optimizer.make_session_run_hook(is_chief))
        step = optimizer.minimize(loss, tf.train.get_or_create_global_step())

    # The chief initializes the variables, and the others wait for that.
    with tf.train.MonitoredTrainingSession(server.target, is_chief, hooks=hooks) as session:
        while not session.should_stop():
            session.run(step)

    with tf.Session(server.target) as session:  # The variables outlive a session.
        print("worker {}: y = {:.3f} x {:+.3f}".format(task, *session.run([slope, intercept])))


def launch(sync: bool) -> int:
    """Run the three tasks, and return the workers' worst exit status."""
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        ps, *workers = [f"127.0.0.1:{each.getsockname()[1]}" for each in listeners]
    command = [sys.executable, __file__, "--ps", ps, "--workers", ",".join(workers)]
    command += ["--sync"] * sync
    places = [("ps", "0"), ("worker", "0"), ("worker", "1")]
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):  # As Ctrl-C does, they end the tasks too.
        if signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    tasks = [subprocess.Popen([*command, "--job", job, "--task", task]) for job, task in places]
    try:
        return max(abs(worker.wait()) for worker in tasks[1:])
    finally:
        for task in tasks:
            task.kill()
            task.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--ps", help="host:port of each parameter server, with commas between")
    parser.add_argument("--workers", help="host:port of each worker, with commas between")
    parser.add_argument("--job", choices=["ps", "worker"], help="default: start all three")
    parser.add_argument("--task", type=int, default=0, help="its index within the job")
    parser.add_argument("--sync", action="store_true", help="average the workers' gradients")
    args = parser.parse_args()
    if args.job is None:
        sys.exit(launch(args.sync))
    if not (args.ps and args.workers):
        parser.error("--job needs --ps and --workers")

    cluster = tf.train.ClusterSpec({"ps": args.ps.split(","), "worker": args.workers.split(",")})
    server = tf.train.Server(cluster, args.job, args.task)
    if args.job == "ps":
        server.join()
    else:
        train(cluster, server, args.task, args.sync)


if __name__ == "__main__":
    main()
