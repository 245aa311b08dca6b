"""csi-sim as one replica, which a test can also call behind csimux's back."""
import signal
import subprocess

from . import csi
from .client import Client
from .mux import arguments
from .programs import run
from .system import BUILD, Child, until


class SimDriver(Child):
    """With `plugin=None` it has the name of the driver that it is like."""

    def __init__(self, world, like=None, plugin=csi.PLUGIN, cloud=None, listen=None, **flags):
        self.endpoint, self.cloud = listen or world.socket(), cloud or world.path("cloud")
        self.name = world.path("sim").name
        flags.update(listen=self.endpoint, cloud=self.cloud, name=self.name, plugin_name=plugin, like=like)
        self.process = subprocess.Popen([BUILD / "csi-sim", *arguments(flags)], stderr=subprocess.DEVNULL)
        world.callback(self.kill)
        self.client = world.closing(Client(self.endpoint))
        until(lambda: self.client.call(csi.Request(csi.PROBE), wait_for_ready=True).code == "OK")

    def attach(self, volume, node):
        self.client.call(csi.publish(volume, node)).ok()

    def toggle_readiness(self):
        self.process.send_signal(signal.SIGUSR1)

    def _ask(self, command):
        return [line.split() for line in run(BUILD / "csi-sim", command, "--cloud", self.cloud).splitlines()]

    def attachments(self):
        return dict(self._ask("attachments"))

    def final_attachments(self):
        """Once the provider has finished all that any replica asked of it."""
        until(lambda: not self._ask("pending"), "the provider to finish")
        return self.attachments()

    def arrivals(self, method):
        return sum(int(count) for name, called, count in self._ask("calls")
                   if name == self.name and method.endswith("/" + called))

    def wait_accepted(self, method):
        """It has one thread, so by its next answer it has handed the call to the provider."""
        until(lambda: self.arrivals(method), f"{method} to arrive")
        self.client.call(csi.Request(csi.PROBE)).ok()
