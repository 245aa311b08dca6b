"""What every home of the shared ledger offers a test, be it a fake server or a real one.

    flags, env(place)           csimux's flags, and its variables when it runs in `place`
    record(), set_record(text), delete_record()
    set_items(items)            makes the variable or ConfigMap hold exactly these
    freeze(), thaw()            the server
    rotate_token()              replaces the token file, and revokes the old token
    deny(permission)            gives csimux a token without "read", "write", "places",
                                "inventory" or "events"
    new_place()                 a running allocation or pod
    end_place(place), lose_place(place), remove_place(place)

store_inventory.py has the same for volumes, nodes and claims.
"""
from .system import replace

RECORD_KEY = "csimux-ledger"
NAMESPACE = "storage"
PERMISSIONS = frozenset({"read", "write", "places", "inventory", "events"})


class Store:
    """A subclass has `kind`, `url`, `ca`, `items()`, and `_issue(permissions)` for a token."""

    def __init__(self, world, name):
        self.name = f"csimux/{name}" if self.kind == "nomad" else f"csimux-{name}"
        self.token_file, self.token = world.path("token"), None

    @property
    def flags(self):
        ledger = self.name if self.kind == "nomad" else f"{NAMESPACE}/{self.name}"
        return {"orchestrator": self.kind, "orchestrator_url": self.url, "ledger": ledger,
                "orchestrator_token_file": self.token_file,
                **({"orchestrator_ca": self.ca} if self.ca else {})}

    def env(self, place=None):
        parts = place.split("/")[1:] if place else []
        if self.kind == "nomad":
            return {"NOMAD_NAMESPACE": NAMESPACE, **dict(zip(["NOMAD_ALLOC_ID"], parts))}
        return {"POD_NAMESPACE": NAMESPACE,
                **dict(zip(["POD_NAMESPACE", "POD_NAME", "POD_UID"], parts))}

    def record(self):
        return (self.items() or {}).get(RECORD_KEY)

    def set_record(self, text):
        self.set_items({RECORD_KEY: text})

    def rotate_token(self, permissions=PERMISSIONS):
        old, self.token = self.token, self._issue(permissions)
        replace(self.token_file, self.token + "\n")
        if old:
            self._revoke(old)

    def deny(self, permission):
        self.rotate_token(PERMISSIONS - {permission})
