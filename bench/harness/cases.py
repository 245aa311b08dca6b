"""What a benchmark case is, and what the cases of one run share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from .cloud import Cloud, Replica
from .rig import Rig
from .stores import NewLedger, fake_ledger

Metrics = dict[str, float]


@dataclass
class Run:
    rig: Rig
    seconds: float  # how long each timed load lasts
    new_ledger: NewLedger = fake_ledger

    @cached_property
    def replica(self) -> Replica:
        """The one replica, with no delay, that every proxy's cost is measured against."""
        return Cloud(self.rig).start_replica("a")


Job = Callable[[], Metrics]


@dataclass(frozen=True)
class Waiting:
    """A measurement that mostly waits, and so runs once, at the same time as others of its kind."""

    prepare: Callable[[Run, Rig], Sequence[Job]]  # starts what the jobs need, one case at a time


@dataclass(frozen=True)
class Case:
    name: str  # SECTION/VARIANT/SUBJECT
    measure: Callable[[Run, Rig], Metrics] | Waiting  # gets a fresh rig each time
    most_rounds: int | None = None
    store: str | None = None  # the orchestrator whose server must be running
    pinned: bool = True

    @property
    def contest(self) -> str:
        """What the cases that are compared with one another have in common."""
        return self.name.rpartition("/")[0]
