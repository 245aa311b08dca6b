"""The store that holds the fronts' ledger, and its faults."""
import collections
import time

from harness.fake_stores import FAKE_STORES
from settings import SECONDS

USUAL_LATENCY, EVERY_REQUEST = 0.002, 10**6


class FaultyStore:
    name, longest_calm = "store", min(20, SECONDS / 3)
    faults = ["freeze_store", "slow_store", "throttle_store", "elect_leader", "lose_answers",
              "rotate_token"]

    def __init__(self, world, kind):
        self.api = FAKE_STORES[kind](world)
        self.api.requests, self.api.latency = collections.deque(maxlen=1), USUAL_LATENCY

    def _heal_after(self, seconds):
        time.sleep(seconds)
        self.api.heal()

    def freeze_store(self, seconds):
        self.api.freeze()
        time.sleep(seconds)
        self.api.thaw()

    def slow_store(self, seconds):
        self.api.latency = seconds / 10
        time.sleep(seconds)
        self.api.latency = USUAL_LATENCY

    def throttle_store(self, seconds):
        self.api.fail(429, "Too many requests", times=EVERY_REQUEST, writes=True)
        self._heal_after(seconds)

    def elect_leader(self, seconds):
        self.api.fail(500, "No cluster leader", times=EVERY_REQUEST)
        self.api.drop_connections()
        self._heal_after(seconds)

    def lose_answers(self, seconds):
        self.api.lose_answer(times=EVERY_REQUEST)
        self._heal_after(seconds)

    def rotate_token(self, seconds):
        with self.api.lock:
            self.api.rotate_token()
