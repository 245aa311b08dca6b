"""csi-sim as one replica, which a test can also call behind csimux's back."""
import subprocess

from . import csi
from .client import Client
from .programs import run
from .system import BUILD, Child, until


class SimDriver(Child):
    def __init__(self, world, like=None, plugin=csi.PLUGIN):
        self.endpoint, self.cloud = world.socket(), world.path("cloud")
        self.process = subprocess.Popen(
            [BUILD / "csi-sim", "--listen", self.endpoint, "--cloud", self.cloud,
             "--plugin-name", plugin, *(["--like", like] if like else [])], stderr=subprocess.DEVNULL)
        world.callback(self.kill)
        self.client = world.closing(Client(self.endpoint))
        until(lambda: self.client.call(csi.Request(csi.PROBE), wait_for_ready=True).code == "OK")

    def attach(self, volume, node):
        self.client.call(csi.publish(volume, node)).ok()

    def attachments(self):
        lines = run(BUILD / "csi-sim", "attachments", "--cloud", self.cloud).splitlines()
        return dict(line.split() for line in lines)
