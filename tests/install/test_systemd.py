"""The socket unit, and csimux started by systemd's own tool for socket activation."""
import configparser

from harness.programs import run
from harness.system import BUILD, ROOT, until
from stock_tools import grpcurl, unix

EXAMPLES = ROOT / "docs/examples/systemd"


def test_the_socket_unit_is_valid_and_holds_the_fronts_socket(tmp_path):
    for kind in "service", "socket":
        text = (EXAMPLES / f"csimux@.{kind}").read_text()
        (tmp_path / f"csimux@front.{kind}").write_text(text.replace("ExecStart=csimux", f"ExecStart={BUILD}/csimux"))
    assert "csimux" not in run("systemd-analyze", "verify", tmp_path / "csimux@front.socket")
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(tmp_path / "csimux@front.socket")
    path = unit["Socket"]["ListenStream"].replace("%i", "front")
    assert f"CSIMUX_LISTEN=unix://{path}\n" in (EXAMPLES / "front.env").read_text()


def test_the_first_call_starts_csimux_and_is_served(start, replica, tmp_path):
    attachments, socket = replica(tmp_path / "a.sock"), tmp_path / "csi.sock"
    start("systemd-socket-activate", "--setenv=XDG_STATE_HOME", f"--listen={socket}", BUILD / "csimux",
          f"--listen={socket}", f"--backend={tmp_path}/a.sock")
    until(socket.exists, "systemd's socket")
    made = socket.stat().st_ino
    grpcurl(unix(socket), "Controller/ControllerPublishVolume", volume_id="vol", node_id="node")
    assert attachments() == ["vol node"] and socket.stat().st_ino == made
    assert list(tmp_path.glob("state-*/csimux/*/ledger"))
