"""Reading csimux's JSON log, from a file or as it comes down a pipe."""
import json
import threading

from .system import PATIENCE


def records(text):
    """Leaves out what other programs wrote, and a last line that is not yet whole."""
    return [json.loads(line) for line in text.split("\n")[:-1] if line.startswith("{")]


def await_log(csimux, *messages):
    """Reads a process's stderr until each message has come, and returns those records."""
    watchdog = threading.Timer(PATIENCE, csimux.kill)
    watchdog.start()
    found, lines = {}, []
    try:
        for line in csimux.stderr:
            lines.append(line)
            found.update((record["msg"], record) for record in records(line))
            if found.keys() >= set(messages):
                return [found[message] for message in messages]
    finally:
        watchdog.cancel()
    raise AssertionError(f"csimux ended without logging {messages}:\n{''.join(lines)}")
