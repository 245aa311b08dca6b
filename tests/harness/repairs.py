"""The move that repair tests make: `vol` is left on `i-1`, and wanted on `i-2`."""
import json
import shlex

from . import csi
from .mux import run

ATTACH_OLD, ATTACH_NEW = csi.publish("vol", "i-1"), csi.publish("vol", "i-2")
LISTS_NODES = b"".join(csi.field(1, csi.field(1, bytes([8, kind]))) for kind in (3, 10))


def audit(front):
    done = run("audit", "--json", "--listen", front.endpoint)
    return done.returncode, json.loads(done.stdout)


def why(front, volume="vol"):
    done = run("why", volume, "--json", "--listen", front.endpoint)
    answer = json.loads(done.stdout)
    assert done.returncode == ["ok", "stuck", "unknown"].index(answer["result"])
    return answer


def run_as_printed(command):
    return run(*shlex.split(command)[1:], *["--yes"] * (" dismiss " not in command))


def found(front):
    code, report = audit(front)
    return code, sorted((each["kind"], each["volume"], each["node"]) for each in report["findings"])


def assert_left_alone(front, driver, outcome):
    answer = front.call(ATTACH_NEW)
    assert answer[:2] == driver.client.call(ATTACH_NEW)[:2] and answer.code != "OK"
    assert driver.attachments() == {"vol": "i-1"}
    assert front.metric(f'repairs_total{{outcome="{outcome}"}}') == 1


def inventory_reads(cluster):
    """How many readings of the volumes have begun. An event's look at one volume is none."""
    return sum(request.path.endswith(("/v1/volumes", "/persistentvolumes")) and
               not request.query.keys() & {"next_token", "continue", "fieldSelector"}
               for request in cluster.requests)


class ListingDriver:
    """A replica whose list a test can spoil. `places` is the truth, and has None for a free volume.

    `spell` gives the ids to list for a volume and its node, or None to leave it out. A call for
    which `intercept` returns true is left to that."""

    def __init__(self, world, **places):
        self.places, self.replica = places, world.raw_replica()
        self.spell, self.intercept = lambda volume, node: (volume, node), lambda call: False
        self.endpoint, self.replica.on_call = self.replica.endpoint, self._take
        self.replica.identity[csi.CONTROLLER_CAPABILITIES] = LISTS_NODES

    def calls(self, method):
        return [call for call in self.replica.calls if call.request.method == method]

    def _take(self, call):
        if not self.intercept(call):
            self.serve(call)

    def _list(self):
        entries = filter(None, (self.spell(volume, node or "") for volume, node in self.places.items()))
        return b"".join(csi.field(1, csi.field(1, csi.field(2, volume)) +
                                  csi.field(2, csi.field(1, node) if node else b""))
                        for volume, node in entries)

    def serve(self, call):
        if call.request.method == csi.LIST:
            return call.answer(self._list())
        volume, node = (csi.fields(call.request.body).get(number, b"").decode() for number in (1, 2))
        holder = self.places.get(volume)
        if call.request.method == csi.PUBLISH:
            if holder not in (None, node):
                return call.fail(9, f"it is attached to {holder}")
            self.places[volume] = node
        elif call.request.method == csi.UNPUBLISH and holder == node:
            self.places[volume] = None
        call.answer()
