"""Reads the metrics of one csimux."""

from http.client import HTTPConnection

from .rig import Failure, free_port


class Watch:
    def __init__(self) -> None:
        self._port = free_port()
        self.flags = ("--health-listen", f"127.0.0.1:{self._port}")

    def read(self, *names: str) -> float:
        """The sum of these metrics, which have no labels."""
        connection = HTTPConnection("127.0.0.1", self._port, timeout=15)
        try:
            connection.request("GET", "/metrics")
            lines = connection.getresponse().read().decode().splitlines()
        except OSError as error:
            raise Failure(f"cannot read csimux's metrics: {error}") from None
        finally:
            connection.close()
        values = {name: value for name, _, value in (line.partition(" ") for line in lines)}
        return sum(float(values[f"csimux_{name}"]) for name in names)
