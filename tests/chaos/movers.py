"""The load: each mover takes one volume from node to node, and moves from front to front."""
import contextlib
import time

from harness import csi
from harness.frames import CANCEL, RawClient, dial
from harness.system import PATIENCE
from history import DROPPED, Call
from settings import NODES, PROVIDER_DELAY

REQUESTS = {"attach": csi.publish, "detach": csi.unpublish}
# What csimux and csi-sim have reason to say. history.py judges each FAILED_PRECONDITION.
EXPECTED = {"OK", "CANCELLED", "UNAVAILABLE", "ABORTED", "DEADLINE_EXCEEDED", "FAILED_PRECONDITION"}
# What a mover notes when its front has gone, or is frozen and it stops waiting.
UNANSWERED = {"FRONT_GONE", "FRONT_FROZEN"}
# Seconds from a call that may live on to a call through another front. Two fronts cannot tell the
# order of calls that reach them within half a second, and no orchestrator is that quick.
TIME_TO_MOVE_ON = 0.75
AUDITS_TIME = 2  # seconds in which two audits can find a disk, and repair it


class Mover:
    def __init__(self, fronts, claims, volume, dice, drop_rate):
        self._claims, self._drop_rate = claims, drop_rate
        self.volume, self.calls, self._fronts, self._dice = volume, [], fronts, dice
        self._front, self._may_move_at, self.moves, self._is_stranded = fronts[0], 0, 0, False
        self._clients = {front: (front.mux, front.mux.raw()) for front in fronts}

    def _connect(self, move):
        """Returns a csimux and a connection to it, passing over fronts that are down."""
        while True:
            if move:
                time.sleep(max(0, self._may_move_at - time.monotonic()))
                self._front = self._dice.choice([f for f in self._fronts if f is not self._front])
                self.moves += 1
            mux, (dialled, client) = self._front.mux, self._clients[self._front]
            if mux is not dialled:
                client.close()
                with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
                    self._clients[self._front] = mux, RawClient(dial(mux.endpoint), {})
            if mux not in self._front.ended:
                return self._clients[self._front]
            move = True

    def _outcome(self, mux, stream, started):
        """Only a front that was ended or frozen may leave a caller with no answer."""
        def is_over():
            return stream.ended or stream.peer.closed or stream.reset_code is not None

        while True:
            with stream.peer.changed:
                if stream.peer.changed.wait_for(is_over, 0.1):
                    gone = not stream.ended and mux in self._front.ended
                    return "FRONT_GONE" if gone else stream.answer().code
            waited = time.monotonic() - started
            if self._front.frozen and waited > TIME_TO_MOVE_ON:
                return "FRONT_FROZEN"  # the call is left as it is, in hand or unread
            assert waited < PATIENCE, f"{self.volume} got no answer from {self._front.name}"

    def recorded(self, moment):
        """All the calls, with the answers that had come by then."""
        return [call if call.code and call.ended <= moment else call._replace(code=None)
                for call in list(self.calls)]

    def _try(self, operation, node):
        """Returns whether the call succeeded. Fails if a caller that stays gets no answer."""
        dice, request = self._dice, REQUESTS[operation](self.volume, node)
        copies = dice.choice([1, 1, 3]) if operation == "detach" else 1
        timeout = {"grpc-timeout": dice.choice(9 * ["8S"] + ["20m"])}
        mux, client = self._connect(move=self._is_stranded or dice.random() < 0.3)
        call = Call(operation, node, time.monotonic(), None, None)
        self.calls += copies * [call]  # before sending, since the history is read as it grows
        streams = [client.start(request, timeout) for _ in range(copies)]
        for index, stream in enumerate(streams, len(self.calls) - copies):
            if dice.random() < 0.1:
                time.sleep(dice.uniform(0, 1.2 * PROVIDER_DELAY))
                stream.reset(CANCEL)
                code = "CANCELLED"
            else:
                code = self._outcome(mux, stream, call.started)
            self.calls[index] = call._replace(ended=time.monotonic(), code=code)
        self._is_stranded = code in UNANSWERED
        if code != "OK":
            self._may_move_at = call.started + TIME_TO_MOVE_ON
        time.sleep(dice.uniform(0, 0.3) if code == "OK" else dice.choice([0, 0.2]))
        return code == "OK"

    def _drop(self, node):
        """The claim goes with no detach. From then on a repair may take the disk, as a detach might."""
        self.calls.append(Call("detach", node, time.monotonic(), time.monotonic(), DROPPED))
        self._claims.release(self.volume, node)

    def _attach(self, node, stopping):
        """Uses the disk for a while, unless it changes its mind after a failure."""
        self._claims.want(self.volume, node)
        while not self._try("attach", node):
            if stopping.is_set() or self._dice.random() < 0.3:
                return
        self._claims.use(self.volume, node)
        stopping.wait(self._dice.choice(9 * [0] + [AUDITS_TIME]))

    def _detach(self, node, stopping):
        """Returns False if it changes its mind after a failure."""
        self._claims.end(self.volume, node)
        deadline = time.monotonic() + 60
        while not self._try("detach", node):
            assert time.monotonic() < deadline, f"{self.volume} cannot be detached"
            if not stopping.is_set() and self._dice.random() < 0.3:
                return False
        self._claims.release(self.volume, node)
        return True

    def run(self, stopping):
        """After a failure it may try again or change its mind, as an orchestrator does."""
        node = self._dice.choice(NODES)
        while True:
            self._attach(node, stopping)
            if self._dice.random() < self._drop_rate:
                self._drop(node)
                stopping.wait(self._dice.uniform(0, AUDITS_TIME))
            elif not self._detach(node, stopping):
                continue
            if stopping.is_set():
                return
            node = self._dice.choice([node, self._dice.choice(NODES)])  # a late detach harms one that returns
