"""Leader election on a Lease, by client-go's rules: no clock is compared, and nothing is released."""
import datetime
import random
import socket
import time

from common import die, log

LEASE_SECONDS, RENEW_DEADLINE, JITTER = 15, 10, 1.2


class Election:
    def __init__(self, api, namespace, name, retry_period):
        self._api, self._name, self._retry_period = api, name, retry_period
        self._leases = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._me, self._seen, self._seen_at = socket.gethostname(), None, 0

    def _try(self):
        now = datetime.datetime.now(datetime.timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        mine = {"holderIdentity": self._me, "leaseDurationSeconds": LEASE_SECONDS, "renewTime": now}
        try:
            lease = self._api.call("GET", f"{self._leases}/{self._name}")
            if not lease:
                return self._api.call("POST", self._leases, {"metadata": {"name": self._name}, "spec": mine})
            if lease["spec"] != self._seen:
                self._seen, self._seen_at = lease["spec"], time.monotonic()
            if self._seen["holderIdentity"] != self._me and time.monotonic() < self._seen_at + LEASE_SECONDS:
                return None
            return self._api.call("PUT", f"{self._leases}/{self._name}", {**lease, "spec": mine})
        except OSError as error:
            log(f"the lease: {error}")
            return None

    def win(self):
        dice = random.Random(0)
        while not self._try():
            time.sleep(self._retry_period * (1 + JITTER * dice.random()))
        log("leading")

    def hold(self):
        """A leader that was frozen so works on for up to RENEW_DEADLINE after it wakes."""
        while True:
            deadline = time.monotonic() + RENEW_DEADLINE
            while not self._try():
                time.sleep(max(0, min(self._retry_period, deadline - time.monotonic())))
                if time.monotonic() >= deadline:
                    die("stopped leading")
            time.sleep(self._retry_period)
