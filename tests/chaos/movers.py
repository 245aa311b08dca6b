"""The load: each mover takes one volume from node to node, on a connection of its own."""
import time

from harness import csi
from harness.frames import CANCEL
from history import Call

REQUESTS = {"attach": csi.publish, "detach": csi.unpublish}
# What csimux and csi-sim have reason to say. FAILED_PRECONDITION would follow a late attach.
EXPECTED = {"OK", "CANCELLED", "UNAVAILABLE", "ABORTED", "DEADLINE_EXCEEDED"}


class Mover:
    def __init__(self, front, volume, dice):
        self.volume, self.calls, self._client, self._dice = volume, [], front.raw(), dice

    def recorded(self, moment):
        """All the calls, with the answers that had come by then."""
        return [call if call.code and call.ended <= moment else call._replace(code=None)
                for call in list(self.calls)]

    def _try(self, operation, node):
        """Returns whether the call succeeded. Fails if a caller that stays gets no answer."""
        dice, request = self._dice, REQUESTS[operation](self.volume, node)
        copies = dice.choice([1, 1, 3]) if operation == "detach" else 1
        timeout = {"grpc-timeout": dice.choice(9 * ["8S"] + ["20m"])}
        call = Call(operation, node, time.monotonic(), None, None)
        self.calls += copies * [call]  # before sending, since the history is read as it grows
        streams = [self._client.start(request, timeout) for _ in range(copies)]
        for index, stream in enumerate(streams, len(self.calls) - copies):
            if dice.random() < 0.1:
                time.sleep(dice.uniform(0, 0.06))
                stream.reset(CANCEL)
                code = "CANCELLED"
            else:
                code = stream.answer().code
            self.calls[index] = call._replace(ended=time.monotonic(), code=code)
        time.sleep(dice.uniform(0, 0.3) if code == "OK" else dice.choice([0, 0.2]))
        return code == "OK"

    def run(self, stopping):
        """After a failure it may try again or change its mind, as an orchestrator does."""
        while not stopping.is_set():
            node, operation = f"node-{self._dice.randrange(4)}", "attach"
            while not (succeeded := self._try(operation, node)) or operation == "attach":
                if stopping.is_set():
                    self._leave(node)
                    return
                if succeeded or self._dice.random() < 0.3:
                    operation = "detach" if operation == "attach" else "attach"

    def _leave(self, node):
        deadline = time.monotonic() + 60
        while not self._try("detach", node):
            assert time.monotonic() < deadline, f"{self.volume} cannot be detached"
