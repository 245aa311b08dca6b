"""CSI requests, encoded by hand so that they owe nothing to csimux's own .proto files."""
from typing import NamedTuple

PROBE = "/csi.v1.Identity/Probe"
PLUGIN_INFO = "/csi.v1.Identity/GetPluginInfo"
PLUGIN_CAPABILITIES = "/csi.v1.Identity/GetPluginCapabilities"
CONTROLLER_CAPABILITIES = "/csi.v1.Controller/ControllerGetCapabilities"
GROUP_CAPABILITIES = "/csi.v1.GroupController/GroupControllerGetCapabilities"
PUBLISH = "/csi.v1.Controller/ControllerPublishVolume"
UNPUBLISH = "/csi.v1.Controller/ControllerUnpublishVolume"
CREATE = "/csi.v1.Controller/CreateVolume"
DELETE = "/csi.v1.Controller/DeleteVolume"
LIST = "/csi.v1.Controller/ListVolumes"
HEALTH_CHECK = "/grpc.health.v1.Health/Check"
CHAT = "/test.Future/Chat"

PLUGIN = "disk.csi.test"
RETRYABLE = "CSI client error (retryable)"
NOT_READY = b"\x0a\x00"
READY = b"\x0a\x02\x08\x01"


class Request(NamedTuple):
    method: str
    body: bytes = b""


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def string_map(number, pairs):
    return b"".join(field(number, field(1, key) + (field(2, value) if value else b"")) for key, value in pairs)


def fields(body):
    """The last value of each length-delimited field, up to the first field of another kind."""
    found, at = {}, 0
    while at + 1 < len(body) and body[at] & 0x87 == 2:
        number, size, shift = body[at] >> 3, 0, 0
        for at in range(at + 1, len(body)):
            size, shift = size | (body[at] & 127) << shift, shift + 7
            if body[at] < 128:
                break
        found[number] = body[at + 1:at + 1 + size]
        at += 1 + size
    return found


def publish(volume="vol", node="node-1", secrets=(), extra=b""):
    return Request(PUBLISH, field(1, volume) + field(2, node) + string_map(5, secrets) + extra)


def multi_node_publish(volume="vol", node="node-1"):
    return publish(volume, node, extra=field(3, field(3, b"\x08\x05")))


def snapshot(volume="vol", name="snap"):
    return Request("/csi.v1.Controller/CreateSnapshot", field(1, volume) + field(2, name))


def unpublish(volume="vol", node="node-1", secrets=(), extra=b""):
    named = field(2, node) if node else b""
    return Request(UNPUBLISH, field(1, volume) + named + string_map(3, secrets) + extra)


def controller(method, first_field="vol"):
    return Request(f"/csi.v1.Controller/{method}", field(1, first_field))


def read(volume="vol"):
    return controller("ControllerGetVolume", volume)


def create(name="vol"):
    return controller("CreateVolume", name)


def created_id(answer):
    return fields(fields(answer.body)[1])[2].decode()


def delete(volume="vol"):
    return controller("DeleteVolume", volume)


def unknown(body=b""):
    return Request("/csi.v1.Controller/NotInventedYet", body)


def server_stream():
    return Request("/csi.v1.SnapshotMetadata/GetMetadataAllocated", field(1, "snap"))


def identity(plugin=PLUGIN):
    """A replica's answer to each call that csimux caches."""
    return {
        PLUGIN_INFO: field(1, plugin) + field(2, "1.2.3"),
        PLUGIN_CAPABILITIES: field(1, field(1, b"\x08\x01")),
        CONTROLLER_CAPABILITIES: field(1, field(1, b"\x08\x01")) + field(1, field(1, b"\x08\x02")),
        GROUP_CAPABILITIES: field(1, field(1, b"\x08\x01")),
    }
