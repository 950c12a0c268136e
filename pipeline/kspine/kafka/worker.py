"""One worker: an intake and a learner, each on a thread that reconnects after any trouble."""

import gc
import logging
import time
import uuid
from collections.abc import Callable
from contextlib import closing
from threading import Event, Thread

import msgspec
import numpy as np

from kspine import Labeler
from kspine.kafka.client import Client, Fatal, Interrupted
from kspine.kafka.cluster import Cluster
from kspine.kafka.intake import Intake
from kspine.kafka.learner import Learner
from kspine.kafka.options import Options
from kspine.kafka.stage import Stage
from kspine.kafka.topics import Deployment, Topics, prepare
from kspine.stream.numbers import numbers

RETRY_SECONDS = 1
WATCH_SECONDS = 5
STOP_SECONDS = 25  # under the 30 that Kubernetes allows
INTAKE_STOP_SECONDS = 2  # an intake that is held up must not cost the learner its checkpoint

log = logging.getLogger(__name__)


def work(cluster: Cluster, topics: Topics, options: Options, stopped: Callable[[], bool]) -> None:
    """Run until `stopped`, or raise `Fatal`."""
    with cluster.reached() as client:
        deployment = prepare(client, topics, options)
    _warm_up(deployment)
    log.info("serving %s at %s with %s", topics.name, cluster.bootstrap, cluster.library)
    # Each poll makes thousands of short-lived containers, and none of them is in a cycle.
    gc.freeze()
    gc.set_threshold(100_000)
    # Once it has freed a block this large, glibc reuses such memory, and no longer hands it back
    # to the system after each poll.
    bytes(30 * 2**20)
    name = uuid.uuid4().hex
    stages = [
        _Loop(cluster, "intake", _running(Intake, deployment, name)),
        _Loop(cluster, "learner", _running(Learner, deployment, name)),
    ]
    loops = [*stages, _Loop(cluster, "connection", _watching(deployment))]
    for loop in loops:
        loop.start()
    while not stopped() and all(loop.is_alive() for loop in loops):
        time.sleep(0.05)
    log.info("stopping")
    deadline = time.monotonic() + STOP_SECONDS
    loops[-1].stop.set()
    intake, learner = stages
    intake.stop.set()  # first, so that the learner can answer all that it took in
    intake.join(INTAKE_STOP_SECONDS)
    learner.stop.set()
    for loop in learner, intake:
        loop.join(max(deadline - time.monotonic(), 0))
    loops[-1].join(1)
    for loop in loops:
        if isinstance(loop.error, Fatal):
            raise Fatal(cluster.hidden(loop.error)) from None
        if loop.error:
            raise loop.error
    if not learner.finished:
        raise Fatal("stopped before the last checkpoint; the next worker will replay the log")
    log.info("stopped")


Job = Callable[[Client, Event], None]


class _Loop(Thread):
    """A job that starts again on a new connection, with nothing kept, until it is stopped."""

    def __init__(self, cluster: Cluster, name: str, job: Job) -> None:
        super().__init__(name=name, daemon=True)  # a client may wait for a broker for ever
        self._cluster, self._job = cluster, job
        self.stop = Event()
        self.finished = False
        self.error: Exception | None = None

    def run(self) -> None:
        while not (self.finished or self.error or self.stop.is_set()):
            try:
                with closing(self._cluster.connect()) as client:
                    self._job(client, self.stop)
                self.finished = True
            except Interrupted as error:
                cause = self._cluster.hidden(error)
                log.warning("the %s was interrupted (%s); trying again", self.name, cause)
                self.stop.wait(RETRY_SECONDS)
            except Exception as error:
                self.error = error


def _running(stage: type[Stage], deployment: Deployment, name: str) -> Job:
    return lambda client, stop: stage(client, deployment, name, stop).run()


def _watching(deployment: Deployment) -> Job:
    """Notice a broker that is away even when all is quiet, and topics that have changed."""

    def watch(client: Client, stop: Event) -> None:
        while not stop.wait(WATCH_SECONDS):
            found = client.topics()
            if missing := [topic for topic in deployment.sizes if not found.get(topic)]:
                raise Interrupted(f"cannot find {', '.join(missing)}")
            deployment.check(found)
            for topic in (deployment.topics.points, deployment.topics.labels):
                deployment.sizes[topic] = found[topic]

    return watch


def _warm_up(deployment: Deployment) -> None:
    """Load the model's code, or compile it, before any partition waits for this worker."""
    model = Labeler(**deployment.settings.model)
    rows = np.random.default_rng(0).normal(size=(600, 4))
    model.observe(range(600), rows, [n % 3 if n % 20 == 0 else None for n in range(600)])
    numbers([msgspec.Raw(b"[0]")])
