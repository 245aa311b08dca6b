"""Workloads that keep moving, each with a volume."""
import random
import threading

from .cluster import WORKERS, soon


class Movers:
    """Half the moves come back to the same node, where a late detach would pull the disk."""

    def __init__(self, cluster, count=3):
        self._cluster, self._stopping = cluster, threading.Event()
        self.moves = {f"mover-{number}": 0 for number in range(count)}

    def _move(self, volume):
        dice = random.Random(volume)
        while not self._stopping.is_set():
            self._cluster.run(volume, dice.choice(WORKERS))
            self.moves[volume] += 1
            if not self._stopping.wait(dice.uniform(0.5, 3)):
                self._cluster.stop(volume)
                self._cluster.wait_for_detach(volume)

    def advance(self, patience=150):
        """Waits for each volume to have made a whole move since now."""
        goals = {volume: count + 2 for volume, count in self.moves.items()}
        soon("every volume to move", lambda: all(self.moves[each] >= goals[each] for each in goals), patience)

    def __enter__(self):
        self._threads = [self._cluster.spawn(self._move, volume) for volume in self.moves]
        soon("every volume's first attach", lambda: all(self.moves.values()))
        return self

    def __exit__(self, failure, *_):
        if not failure:
            self.advance()
        self._stopping.set()
        for thread in [] if failure else self._threads:
            thread.join()
