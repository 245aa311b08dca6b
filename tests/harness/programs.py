"""Asking other programs for something, and getting their answer."""
import json
import subprocess
import urllib.request

from .system import PATIENCE


def run(*command, stdin=None, env=None, stderr=subprocess.STDOUT):
    """The output of a command that must succeed. With `stderr=PIPE`, its stdout alone."""
    done = subprocess.run(command, input=stdin, env=env, stdout=subprocess.PIPE, stderr=stderr,
                          text=True, timeout=300)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr or ''}"
    return done.stdout


def get_text(url):
    """Fetches directly, whatever proxy the environment names."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=PATIENCE) as reply:
        return reply.read().decode()


def get_json(url):
    return json.loads(get_text(url))
