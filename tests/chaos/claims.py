"""The movers' volumes and claims, as their orchestrator records them."""
from settings import NODES, VOLUMES


class Claims:
    def __init__(self, api):
        self._api, api.plugin = api, "sim.csimux.test"
        for node in NODES:
            api.add_node(node)
        for volume in VOLUMES:
            api.add_volume(volume)

    def want(self, volume, node):
        self._api.claim(volume, node, attached=False)

    def use(self, volume, node):
        self._api.claim(volume, node)

    def end(self, volume, node):
        """It stays on record until its detach has succeeded."""
        ended = {"nomad": {"status": "complete"}, "kubernetes": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}
        self._api.claim(volume, node, **ended[self._api.kind])

    def release(self, volume, node):
        self._api.release(volume, node)


class HiddenClaims:
    """With these, every disk looks free to a repair."""

    def want(self, volume, node):
        pass

    use = end = release = want
