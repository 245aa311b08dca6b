"""A small client for the API server, with watches. The stand-in sidecars use it too."""
import contextlib
import http.client
import json
import queue
import ssl
import threading
import time

STORAGE = "/apis/storage.k8s.io/v1"


class Refused(OSError):
    def __init__(self, code, text):
        super().__init__(f"{code} {text}")
        self.code = code


class Api:
    def __init__(self, host, ca, token):
        self._host, self._trust = host, ssl.create_default_context(cafile=ca)
        self._token, self._idle = token, queue.LifoQueue()

    def _send(self, connection, method, path, body=None):
        connection.request(method, path, None if body is None else json.dumps(body), {
            "Authorization": f"Bearer {self._token}",
            "Content-Type": f"application/{'merge-patch+' * (method == 'PATCH')}json"})
        return connection.getresponse()

    def _connect(self, timeout):
        return http.client.HTTPSConnection(self._host, 443, timeout=timeout, context=self._trust)

    def call(self, method, path, body=None, parse=json.loads):
        """The answer's JSON, or None if there is no such object."""
        try:
            connection, kept = self._idle.get_nowait(), True
        except queue.Empty:
            connection, kept = self._connect(timeout=30), False
        try:
            answer = self._send(connection, method, path, body)
            text = answer.read()
        except (ConnectionError, ssl.SSLError):
            connection.close()
            if kept:  # the server closes idle connections
                return self.call(method, path, body, parse)
            raise
        self._idle.put(connection)
        if answer.status == 404:
            return None
        if answer.status >= 300:
            raise Refused(answer.status, f"{method} {path}: {text.decode()}")
        return parse(text)

    def events(self, path, version):
        with contextlib.closing(self._connect(timeout=None)) as connection:
            answer = self._send(connection, "GET", f"{path}?watch=1&resourceVersion={version}")
            yield from map(json.loads, answer)


class Mirror:
    """A collection, by name, kept up to date. `changed(old, new)` gets None for what is absent."""

    def __init__(self, api, path, changed=lambda old, new: None):
        self._api, self._path, self._changed, self._items = api, path, changed, {}

    def start(self):
        threading.Thread(target=self._follow, args=[self._list()], daemon=True).start()
        return self

    def get(self, name):
        return self._items.get(name)

    def all(self):
        return list(self._items.values())

    def _set(self, name, new):
        old = self._items.get(name)
        if new:
            self._items[name] = new
        else:
            self._items.pop(name, None)
        self._changed(old, new)

    def _list(self):
        listing = self._api.call("GET", self._path)
        found = {item["metadata"]["name"]: item for item in listing["items"]}
        for name in found.keys() | self._items.keys():
            self._set(name, found.get(name))
        return listing["metadata"]["resourceVersion"]

    def _follow(self, version):
        while True:
            with contextlib.suppress(OSError, http.client.HTTPException):
                for event in self._api.events(self._path, version or self._list()):
                    if event.get("type") not in ("ADDED", "MODIFIED", "DELETED"):
                        break
                    item = event["object"]
                    self._set(item["metadata"]["name"], None if event["type"] == "DELETED" else item)
            version = None
            time.sleep(1)


def is_deleted(item):
    return "deletionTimestamp" in item["metadata"]
