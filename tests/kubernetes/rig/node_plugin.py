"""The driver's node plugin and its registrar. It tells the provider when the kubelet has a volume mounted."""
from concurrent.futures import ThreadPoolExecutor

import grpc
from harness.csi import field, fields

from .provider import node_id

SOCKET = "kubelet/plugins_registry/driver.sock"


class NodePlugin(grpc.GenericRpcHandler):
    def __init__(self, directory, node, provider):
        self._node, self._provider = node, provider
        self._answers = {
            "/pluginregistration.Registration/GetInfo": b"".join(
                field(number, text.encode())
                for number, text in enumerate(["CSIPlugin", provider.plugin, f"/var/lib/{SOCKET}", "1.0.0"], 1)),
            "/pluginregistration.Registration/NotifyRegistrationStatus": b"",
            "/csi.v1.Node/NodeGetInfo": field(1, node_id(node).encode()),
            "/csi.v1.Node/NodeGetCapabilities": b""}
        self._server = grpc.server(ThreadPoolExecutor(4), [self])
        self._server.add_insecure_port(f"unix://{directory / SOCKET}")
        self._server.start()

    def _answer(self, method, request):
        if method == "/csi.v1.Node/NodePublishVolume":
            self._provider.mount(fields(request)[1].decode(), self._node)
        elif method == "/csi.v1.Node/NodeUnpublishVolume":
            self._provider.unmount(fields(request)[1].decode(), self._node)
        else:
            return self._answers[method]
        return b""

    def service(self, call):
        return grpc.unary_unary_rpc_method_handler(lambda request, _: self._answer(call.method, request))

    def stop(self):
        self._server.stop(None)
