"""Usage: seeds.py DIRECTORY. Writes the fuzzers' first inputs, a folder for each target."""
import hashlib
import json
import random
import shutil
import sys
from pathlib import Path


def chunk(data):
    return bytes([len(data)]) + data


def field(number, data):
    return bytes([number << 3 | 2]) + chunk(data)


def framed(message):
    return len(message).to_bytes(5, "big") + message


DETACH = field(1, b"vol") + field(2, b"node") + 2 * field(3, field(1, b"key") + field(2, b"value"))
INFO = framed(field(1, b"disk.csi.test") + field(2, b"1.0"))
LISTED = field(1, field(2, b"vol")) + field(2, field(1, b"a") + field(1, b"b"))
SERVE = "--listen /a.sock --backend tcp://127.0.0.1:9 "

UUID = "11111111-1111-1111-1111-111111111111"
METADATA = {"namespace": "space", "name": "ledger", "resourceVersion": "7", "uid": UUID}
API_ANSWERS = [
    (200, {"Namespace": "space", "Path": "ledger", "ModifyIndex": 7, "Items": {"csimux-ledger": "x"}}),
    (409, {"Namespace": "space", "Path": "ledger"}), (200, {"ID": UUID, "ClientStatus": "failed"}),
    (200, {"ID": UUID, "ClientStatus": "lost", "NodeID": UUID}), (404, "node not found"),
    (404, "variable not found"), (403, "Permission denied"), (500, "bad token s3cr3t"),
    (200, {"kind": "ConfigMap", "metadata": METADATA, "data": {"csimux-ledger": "x"}}),
    (200, {"kind": "ConfigMap", "metadata": METADATA, "data": {}, "binaryData": {}}),
    (200, {"kind": "Pod", "metadata": {**METADATA, "name": "pod"}, "status": {"phase": "Failed"}}),
    (200, {"items": [{"metadata": METADATA}]}),
    *((code, {"kind": "Status", "reason": reason, "message": 'he cannot get resource "x"',
              "details": {"kind": "configmaps", "name": "ledger"}})
      for code, reason in [(404, "NotFound"), (409, "Conflict"), (403, "Forbidden")]),
]

PLUGIN = "pd.csi.storage.gke.io"


def answer(body, next_token=""):
    return f"0{next_token} {json.dumps(body, separators=',:')}\n".encode()


def nomad_answers(paged, listings):
    volume = {"ID": "data", "Namespace": "a", "ExternalID": "v", "PluginID": "p"}
    stub, idle = {**volume, "CurrentReaders": 0, "CurrentWriters": 1}, {"ID": "w", "Namespace": "a-b"}
    listing = [answer([stub], "a-b.w" * paged),
               *paged * [answer([{**stub, **idle, "ExternalID": "", "CurrentWriters": 0}])]]
    return [answer([{"ID": "p", "Provider": PLUGIN}]), answer([{"ID": "k", "Name": "n"}]),
            answer({"ID": "p", "Provider": PLUGIN, "Nodes": {"k": {"NodeInfo": {"ID": "i"}}}}),
            *listings * listing,
            answer({**volume, "ReadAllocs": {"gone": None} if paged else {}, "WriteAllocs": {"x": None},
                    "Allocations": [{"ID": "x", "NodeID": "k", "JobID": "j", "ClientStatus": "lost",
                                     "DesiredStatus": "run", "ModifyTime": 10**18}]})]


def kubernetes_answers(volume, source, in_use):
    def page(kind, name, more=(), **object):
        return answer({"kind": f"{kind}List", "metadata": {"resourceVersion": "1", **dict(more)},
                       "items": [{**object, "metadata": {"name": name, **object.get("metadata", {})}}]})

    return [page("PersistentVolume", "data", {"continue": "c"},
                 spec={"csi": {"driver": PLUGIN, "volumeHandle": "v"}, "claimRef": {"namespace": "a", "name": "c"}}),
            page("PersistentVolume", "other", spec=volume),
            page("CSINode", "n", spec={"drivers": [{"name": PLUGIN, "nodeID": "i"}]}),
            page("Node", "n" if in_use else "m",
                 status={"volumesInUse": [f"kubernetes.io/csi/{PLUGIN}^{id}" for id in in_use]}),
            page("VolumeAttachment", "csi-" + hashlib.sha256(f"v{PLUGIN}n".encode()).hexdigest(),
                 metadata={"creationTimestamp": "2020-01-01T00:00:00Z",
                           "annotations": {"csi.alpha.kubernetes.io/node-id": "j"}},
                 spec={"attacher": PLUGIN, "nodeName": "n", "source": source}, status={"attached": True}),
            page("CSIDriver", PLUGIN, spec={"attachRequired": bool(in_use)})]


def inventories():
    """Each is read whole, by id, by name, for which Nomad's volumes are listed twice, and by several ids."""
    nomad, kubernetes = nomad_answers(False, 1), kubernetes_answers({}, {}, [])
    yield from (b"\x0b" + nomad[0] + nomad[2], b"\x0a" + kubernetes[2])  # the nodes alone
    for wanted in 0, 1, 2, 4:
        for paged in False, True:
            yield bytes([2 * wanted + 1]) + b"".join(nomad_answers(paged, 1 + (wanted == 2)))
        for story in [({"gcePersistentDisk": {"pdName": "d"}}, {"persistentVolumeName": "data"}, ["v", "/disks/D"]),
                      ({"nfs": {}}, {"persistentVolumeName": "gone"}, []),
                      ({"nfs": {}}, {"inlineVolumeSpec": {"csi": {"volumeHandle": "w"}}}, ["w"])]:
            yield bytes([2 * wanted]) + b"".join(kubernetes_answers(*story))


SEEDS = {
    "inventory": list(inventories()),
    "api": [
        b"\x20HTTP/1.1 429 x\r\nRetry-After: 1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n",
        *(b"\x20HTTP/1.1 %d x\r\n\r\n" % code
          + (body if isinstance(body, str) else json.dumps(body)).encode()
          for code, body in API_ANSWERS)],
    "names": [chunk(name) + b"\0" + bytes([kind, 3]) + chunk(value) for name, kind, value in [
        (b"spiffe://example.org/front", 0, b"spiffe://example.org/front"),
        (b"front.test", 1, b"FRONT.test"), (b"a.b.test", 1, b"*.b.test"),
        (b"::1", 2, bytes(15) + b"\1"), (b"192.0.2.1", 2, b"\xc0\0\2\1")]]
    + [chunk(b"a://b") + b"\x30\7\x86\5a://b"],
    "options": [line.replace(" ", "\0").encode() for line in [
        SERVE + "--policy=spread --hold-timeout 1m30.5s --failback-after off --max-buffered 1.5MiB",
        SERVE + "--backend tls://[::1]:9 --tls-cert c --tls-key k --tls-ca a --tls-allow front",
        SERVE + "--allow-plaintext --backend tcp://Host.test:9/ --dns-server 127.0.0.1:53",
        SERVE + "--backends-file f --probe-fall 3 --log-level debug --log-format json",
        "detach --listen unix:///a//b --yes --all-nodes --timeout 100ms --secrets-file s -- vol",
        "status --json --health-listen http://:80", "check --help --version",
    ]],
    "files": [
        b"\xef\xbb\xbf# replicas\r\nunix:///a.sock # first\n"
        b"tcp://localhost:9\n\ntls://[::1]:9\r./b",
        b"# secrets\nuser = admin\r\ntoken=abc=abc\nother.key-1=bc=a\nempty=\nquoted=' a #b' # c\n",
    ],
    "ledger": [
        *((Path(__file__).parents[1] / "blackbox/data" / name).read_bytes()
          for name in ("ledger-v1", "record-v1", "ledger-v2", "record-v2", "ledger-v2-settling",
                       "ledger-v2-shared", "record-v2-settling", "attachments-v1")),
        b'{"format":"csimux-attachments","version":1,"attached":[["v","a"],["%00","%"],["v","b"],[""]]}',
        b'{"life":"1","volume":"v","node":"","lifted":1,"exporters_unreached":0,"attempts":'
        b'[{"front":"f","number":7,"call":"create","volume":"v%00","node":""}]}',
    ],
    "state": [
        b"csimux-identity 1\nGetPluginInfo 0 %s\nGetPluginCapabilities 0 0000000000\n"
        b"ControllerGetCapabilities 12 \nGroupControllerGetCapabilities 12 \n"
        % INFO.hex().encode(),
        b"csimux-identity 2\n",
        (Path(__file__).parents[1] / "blackbox/data/history-v1").read_bytes(),
    ],
    "grpc": [
        b"100m", b"999999999H", b"1500n", b" 50% %41\xff ", framed(DETACH), 3 * framed(b"a"),
        b"\0" + chunk(b"live"),
        b"\0" + chunk(b"silent") + b"\1" + chunk(b"not-run") + b"\2" + chunk(b"no%20answer"),
    ],
    "csi": [bytes([method]) + DETACH + b"\x20\x01" for method in (6, 7, 10, 11, 14)] + [
        b"\7" + b"".join(map(chunk, [b"vol", b"node", b"a", b"1", b"b", b"2"])) + b"2",
        b"\0" + 2 * field(1, LISTED) + field(2, b"next"), b"\0" + LISTED,
        b"\0" + b"".join(field(1, field(1, bytes([8, kind]))) for kind in (3, 10, 12)),
        b"\0/csi.v1.Identity/Probe", b"\0" + field(1, b"\x08\x01"),
    ],
    "text": [b"\xffvol-1", b"\xffit's <a> \"$x\" \\ &\r\n",
             b"\x05" + "é€😀\x1b".encode() + b"\xed\xa0"],
}


CALL, CANCEL, ANSWER, WAIT = range(4)
WILD_CALL, WILD_DATA = 5, 7
HEADERS, DATA, RESET, CONDITION = 5, 7, 8, 10
ATTACH, UNKNOWN_METHOD, SERVER_STREAM = 6, 9, 25
BEGIN, MESSAGE = [HEADERS, 0, 2, 0, 0, 0, 0], chunk(framed(b"part"))

# Moves that seldom fall into order by chance.
STORIES = {
    "client": [
        [[WILD_CALL, UNKNOWN_METHOD, 2, 0],
         *([WILD_DATA, 0, last, 0, *MESSAGE] for last in (0, 1))],
        [[WILD_CALL, UNKNOWN_METHOD, 2, 0], [WILD_DATA, 0, 0, 7, *chunk(framed(99 * b"x"))]],
        [[WILD_CALL, ATTACH, 3, 1, 2, *chunk(b"gzip")], [WILD_DATA, 0, 1, 0, 5, 1, 0, 0, 0, 0]],
    ],
    "replica": [
        [[CALL, method, 0], BEGIN, *2 * [[DATA, 0, 0, 11, *MESSAGE]], ending]
        for method in (ATTACH, SERVER_STREAM, 17)
        for ending in ([HEADERS, 0, 1, 1, 0, 0, 0], [RESET, 0, 2], [CANCEL, 0])
    ] + [
        [[CONDITION, 19], *2 * [[CALL, ATTACH + 64 * n, 0] for n in (0, 1)], [WAIT, 3],
         [ANSWER, 0, 0], [WAIT, 3]],
    ] + [
        [[CONDITION, 2], *redial, [WAIT, 0], BEGIN, [DATA, 0, 0, 0, *chunk(INFO)],
         [HEADERS, 0, 1, code, state, 0, 0], [CALL, ATTACH, 0]]
        for redial in ([], [[CONDITION, 0]]) for code, state in ((1, 0), (2, 0), (1, 3))
    ],
}

# What fuzzing has found.
STORIES["replica"] += [
    # "Not run", after the answer had begun to flow: the call was sent again, and its caller hung.
    [[CALL, UNKNOWN_METHOD, 0], BEGIN, [HEADERS, 0, 1, 2, 1, 1, 0]],
]


def scripts(stories, moves):
    """Inputs for stage_play: a byte of settings, then moves, each of which is a number and its
    arguments. `moves` are a target's own, in its order."""
    dice = random.Random(1)

    def numbers(*limits):
        return bytes(dice.randrange(limit) for limit in limits)

    shared = [lambda: numbers(256, 4), lambda: numbers(4), lambda: numbers(4, 2),
              lambda: numbers(8), lambda: b""]
    every = shared + moves(dice, numbers)
    weights = [4, 1, 2, 3, 1] + [2] * (len(every) - 7) + [1, 0.2]
    for settings in 0, 2, 16:
        yield from (bytes([settings]) + b"".join(map(bytes, story)) for story in stories)
    for _ in range(200):
        played = dice.choices(range(len(every)), weights, k=dice.randrange(2, 24))
        yield numbers(48) + b"".join(bytes([move]) + every[move]() for move in played)


def raw_moves(dice, numbers):
    """A frame, then bytes: RST_STREAM, SETTINGS, PING, GOAWAY and WINDOW_UPDATE to begin with."""
    frames = [(3, 0, 1, b"\0\0\0\x08"), (4, 0, 0, b"\0\4\0\0\0\1"), (6, 1, 0, bytes(8)),
              (7, 0, 0, bytes(8)), (8, 0, 0, b"\0\1\0\0")]
    return [lambda: dice.choice([bytes(frame[:3]) + chunk(frame[3]) for frame in frames]),
            lambda: chunk(b"\0\0\0\4\0\0\0\0\0")]


def client_moves(dice, numbers):
    headers = [(0, b"300m"), (1, b"1"), (2, b"gzip"), (3, b"Bearer x"), (4, b"/x/y"), (5, b"x")]
    call = lambda: numbers(256, 4) + dice.choice(
        [b"\0"] + [bytes([1, name]) + chunk(value) for name, value in headers])
    visit = lambda: numbers(4, 5, 10) + chunk(b"") + numbers(3, 6) + chunk(
        dice.choice([b"", b"1\r\nx\r\n0\r\n\r\n", 120 * b"1", b"GET /livez HTTP/1.1\r\n\r\n"]))
    return [call, call, lambda: numbers(3, 2, 2) + chunk(framed(DETACH)), lambda: numbers(3, 10),
            lambda: numbers(4), visit, *raw_moves(dice, numbers)]


def replica_moves(dice, numbers):
    def headers():
        return numbers(3, 8, 4, 5, 4) + dice.choice([b"\0", b"\1\0" + chunk(b"a%20reason ")])

    data = lambda: numbers(3, 2, 12) + chunk(dice.choice([INFO, framed(b"\x0a\0"), framed(b"")]))
    return [headers, headers, data, lambda: numbers(3, 10), lambda: numbers(3),
            lambda: numbers(6), *raw_moves(dice, numbers)]


def manifests():
    folder = Path(__file__).parents[1] / "inject"
    job = json.dumps(json.loads((folder / "job.json").read_text(), object_hook=lambda members: {
        name: value for name, value in members.items() if value}))
    texts = [job, job.replace("docker", "exec"), *(path.read_text() for path in sorted(folder.glob("**/*.yaml")))]
    return [bytes([flags]) + text.encode() for text in texts for flags in range(4)]


def main(directory):
    seeds = {**SEEDS, "inject": manifests(), "client": scripts(STORIES["client"], client_moves),
             "replica": scripts(STORIES["replica"], replica_moves)}
    for target, inputs in seeds.items():
        shutil.rmtree(directory / target, ignore_errors=True)
        (directory / target).mkdir(parents=True)
        for number, data in enumerate(inputs):
            (directory / target / str(number)).write_bytes(data)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
