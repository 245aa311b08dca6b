"""Volume and node ids with the shapes that real clouds give them."""

import hashlib
import uuid
from collections.abc import Callable
from dataclasses import dataclass

DISKS = (
    "/subscriptions/6f1c2a9e-83d4-4b57-a0e2-5c7d91b3f648/resourceGroups"
    "/MC_production-storage_production-aks_westeurope/providers/Microsoft.Compute/disks"
)


def _digits(*seeds: object) -> str:
    """The same in each run, and no easier to compress than a real id."""
    return hashlib.sha256(repr(seeds).encode()).hexdigest()


def claim_name(number: int) -> str:
    return f"pvc-{uuid.UUID(_digits(number)[:32])}"


@dataclass(frozen=True)
class Ids:
    name: str
    volume: Callable[[int], str]
    node: Callable[[str, int], str]  # from its pool's name, and its number there


EBS = Ids("EBS", lambda n: f"vol-{_digits(n)[:17]}", lambda pool, n: f"i-{_digits(pool, n)[:17]}")
AZURE = Ids(
    "Azure",
    lambda n: f"{DISKS}/{claim_name(n)}",
    lambda pool, n: f"aks-{pool}-31852947-vmss{n:06x}",
)
CLOUDS = {"ebs": EBS, "azure": AZURE}
