"""A stand-in for csi-attacher, with its flags, defaults, retries and reasons to exit."""
import os
import re
import signal
import threading
import time
from pathlib import Path

import grpc
from common import ACCOUNT, call, dial, die, duration, log, serve_health, start
from election import Election
from harness import csi
from rig.api import STORAGE, Api, Mirror, is_deleted

NODE_ID = "csi.alpha.kubernetes.io/node-id"  # for a detach from a node that has gone
ATTACHMENTS = f"{STORAGE}/volumeattachments"
# A mounted volume, for one node to write to.
CAPABILITY = csi.field(3, csi.field(2, b"") + csi.field(3, b"\x08\x01"))


class Driver:
    """The real one exits when it would have to dial again: at its first call after a loss."""

    def __init__(self, path):
        self._channel, self._connected, self._lost = dial(path), threading.Event(), False
        self._channel.subscribe(self._state_changed, try_to_connect=True)
        self._connected.wait()

    def _state_changed(self, state):
        if state == grpc.ChannelConnectivity.READY:
            self._connected.set()
        elif self._connected.is_set():
            self._lost = True

    def call(self, request, timeout):
        if self._lost:
            die("lost the connection to the driver")
        return call(self._channel, request, timeout)

    def wait_until_ready(self, timeout):
        while True:
            try:
                if self.call(csi.Request(csi.PROBE), timeout) != csi.NOT_READY:
                    return
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.DEADLINE_EXCEEDED:
                    raise
            time.sleep(1)


class Attacher:
    """Each VolumeAttachment has a thread, so one is never worked on twice at once."""

    def __init__(self, api, driver, plugin, flags):
        self._api, self._driver, self._plugin, self._flags, self._wakers = api, driver, plugin, flags, {}
        self._finalizer = "external-attacher/" + re.sub(r"[^a-zA-Z0-9-]", "-", plugin)
        self._attachments = Mirror(api, ATTACHMENTS, self._changed)

    def start(self):
        self._attachments.start()

    def _changed(self, old, new):
        def but_for_errors(item):
            return item and (item["status"]["attached"], is_deleted(item), item["metadata"].get("finalizers"))

        if new and new["spec"]["attacher"] == self._plugin and but_for_errors(old) != but_for_errors(new):
            name = new["metadata"]["name"]
            if name not in self._wakers:
                self._wakers[name] = threading.Event()
                threading.Thread(target=self._work, args=[name], daemon=True).start()
            self._wakers[name].set()

    def _work(self, name):
        waker, backoff = self._wakers[name], None
        while True:
            waker.wait(backoff)
            waker.clear()
            try:
                if attachment := self._attachments.get(name):
                    self._sync(attachment, f"{ATTACHMENTS}/{name}")
                backoff = None
            except (grpc.RpcError, OSError) as error:
                log(f"{name}: {error.details() if isinstance(error, grpc.RpcError) else error}")
                backoff = min(2 * backoff if backoff else self._flags.retry_interval_start,
                              self._flags.retry_interval_max)

    def _sync(self, attachment, path):
        is_held = self._finalizer in attachment["metadata"].get("finalizers", [])
        if is_deleted(attachment):
            if is_held:
                self._send(csi.unpublish(*self._ids(attachment)), path, "detachError")
                self._api.call("PATCH", path, {"metadata": {"finalizers": [
                    each for each in attachment["metadata"]["finalizers"] if each != self._finalizer]}})
                self._api.call("PATCH", f"{path}/status", {"status": {"attached": False, "detachError": None}})
        elif not attachment["status"]["attached"]:
            if not is_held:
                self._api.call("PATCH", path, {"metadata": {
                    "finalizers": [self._finalizer], "annotations": {NODE_ID: self._ids(attachment)[1]}}})
            self._send(csi.publish(*self._ids(attachment), extra=CAPABILITY), path, "attachError")
            self._api.call("PATCH", f"{path}/status", {"status": {"attached": True, "attachError": None}})

    def _ids(self, attachment):
        spec = attachment["spec"]
        volume = self._api.call("GET", f"/api/v1/persistentvolumes/{spec['source']['persistentVolumeName']}")
        listed = self._api.call("GET", f"{STORAGE}/csinodes/{spec['nodeName']}") or {"spec": {"drivers": []}}
        node = next((each["nodeID"] for each in listed["spec"]["drivers"] if each["name"] == self._plugin),
                    attachment["metadata"].get("annotations", {}).get(NODE_ID))
        if not node:
            raise OSError("the node's id is not known")
        return volume["spec"]["csi"]["volumeHandle"], node

    def _send(self, request, path, error_field):
        log(f"{request.method} {csi.fields(request.body)[1].decode()} {csi.fields(request.body)[2].decode()}")
        try:
            self._driver.call(request, self._flags.timeout)
        except grpc.RpcError as error:
            self._api.call("PATCH", f"{path}/status", {"status": {error_field: {"message": error.details()[:1000]}}})
            raise


def main():
    flags = start(leader_election=(str, "false"), leader_election_retry_period=(duration, "5s"),
                  timeout=(duration, "15s"), retry_interval_start=(duration, "1s"), retry_interval_max=(duration, "5m"))
    account = Path(ACCOUNT)
    api = Api(os.environ["KUBERNETES_SERVICE_HOST"], account / "ca.crt", (account / "token").read_text())
    driver = Driver(flags.csi_address)
    try:
        driver.wait_until_ready(flags.timeout)
        plugin = csi.fields(driver.call(csi.Request(csi.PLUGIN_INFO), 1))[1].decode()
        for method in csi.PLUGIN_CAPABILITIES, csi.CONTROLLER_CAPABILITIES:
            driver.call(csi.Request(method), 1)
    except grpc.RpcError as error:
        die(f"the driver failed at start: {error.details()}")
    serve_health(flags.http_endpoint)
    attacher = Attacher(api, driver, plugin, flags)
    if flags.leader_election == "true":
        election = Election(api, (account / "namespace").read_text(),
                            f"external-attacher-leader-{plugin.replace('.', '-')}", flags.leader_election_retry_period)
        election.win()
        attacher.start()
        election.hold()
    else:
        attacher.start()
        signal.pause()


if __name__ == "__main__":
    main()
