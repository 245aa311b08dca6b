"""Manifests as people save them, and text that must stay text."""
import json

import pytest
import yaml
from injector import IMAGE, containers, edited, inject, load, outline, refusal, workload

EBS = outline("ebs")
OTHER = "# Source: ünïcode.yaml\nkind: ConfigMap   # as it was typed\ndata: {a: 'ä', mode: 0440}\n"


@pytest.fixture(scope="module")
def expected():
    return load(inject(EBS, IMAGE))


@pytest.mark.parametrize("saved", [
    EBS.replace("\n", "\r\n").encode(), EBS.encode("utf-8-sig"), EBS.encode("utf-16"), EBS.rstrip().encode(),
    EBS.replace("---\n", "---\n\ufeff").encode(), f"---\n\n---\n# nothing\n---\n{EBS}---\n".encode(),
    EBS.replace("---\n", "...\n%YAML 1.1\n--- # next\n").encode(),
    yaml.safe_dump_all(load(EBS), default_flow_style=True, sort_keys=False).encode()],
    ids=["crlf", "bom", "utf-16", "no-newline", "joined", "empty-documents", "directive", "flow"])
def test_any_saved_form_gives_the_same_objects(saved, expected):
    assert load(inject(saved, IMAGE)) == expected


def test_other_documents_and_headings_keep_their_text():
    result = inject(f"{OTHER}---\n# Source: controller.yaml\n{EBS.split('---')[1]}---\n{OTHER}", IMAGE)
    assert result.startswith(f"{OTHER}---\n# Source: controller.yaml\n") and result.endswith(f"---\n{OTHER}")


@pytest.mark.parametrize("write", [json.dumps, yaml.safe_dump])
def test_a_list_gains_the_objects(write, expected):
    whole = {"apiVersion": "v1", "kind": "List", "items": load(EBS)}
    result = inject(write(whole), IMAGE)
    [after] = [json.loads(result)] if write is json.dumps else load(result)
    assert [each["kind"] for each in after["items"]] == [each["kind"] for each in expected]
    assert containers(after["items"]) == containers(expected)
    assert load(inject(result, "--remove")) == [whole]


def test_a_stream_of_json(expected):
    rest, objects = inject("\n".join(json.dumps(each, indent="\t") for each in load(EBS)), IMAGE), []
    while rest:
        value, end = json.JSONDecoder().raw_decode(rest)
        objects.append(value)
        rest = rest[end:].lstrip()
    assert objects == expected


TEXTS = ["yes", "No", "y", "null", "~", "", "0440", "1e3", "1_000", "1.10", "0x1f", "12:30", "2001-01-01", ".inf", "=",
         "<<", "- a", "a: b", "a #b", " edge ", "two\nlines\n", "\ttab", "*alias", "!tag", "---", "é\u2028\x85\0😀",
         "\x1b[31m", "$(NAME)", "{a}", "x" * 300 + " y"]


def test_text_stays_text():
    text = edited("ebs", lambda pod, named: (named["ebs-plugin"].update(args=TEXTS),
                                             pod.update(nodeSelector=dict.fromkeys(set(TEXTS) - {TEXTS[25]}, "v"))))
    result = inject(text.replace("- y\n", "- 'y'\n").replace("- 1e3\n", "- '1e3'\n"), "--image=a\n- b: #c")
    after = containers(load(result))
    assert (after["ebs-plugin"]["args"], after["csimux"]["image"]) == (TEXTS, "a\n- b: #c")
    assert result.isascii() and "\x1b" not in result
    assert load(inject(result, "--remove")) == load(text)


def test_bare_values_mean_what_they_do_to_kubectl():
    text = EBS.replace("  replicas: 2\n", "  replicas: 2\n  base: &base {a: 1, b: 2}\n  merged: {b: 3, <<: *base}\n"
                       "  values: [0440, 0o17, 0x1f, 1_000, -7, 0.1, 1e3, on, N, ~, !!str 5, 1.2.3, 2001-01-01]\n")
    spec = workload(load(inject(text, IMAGE)))["spec"]
    assert spec["merged"] == {"a": 1, "b": 3}
    assert spec["values"] == [288, 15, 31, 1000, -7, 0.1, 1000, True, False, None, "5", "1.2.3", "2001-01-01"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize("text, cause", [
    ("", "has no manifest"), ("# nothing\n", "has no manifest"), ("Error: chart not found\n", "found no CSI controller"),
    ("a:\n\tb: secret\n", "line 2: found character that cannot start any token; indent with spaces"),
    ("a:\xa0secret\nb: c\n", "no-break space"), ('{"a": secret"}\n{', "line 1 of JSON value 1"), (b"a: secr\xe9t\n", "save it as UTF-8"),
    ("a: *secret\n", "line 1: an alias has no anchor"), ("[" * 200 + "a" + "]" * 200, "JSON"), ("a: !vault secret", "tag"),
    ("a: " + "[" * 200 + "]" * 200, "nested over 100 deep"), (BOMB, "over 4,000,000 values"),
    ('job "secret" {\n  type = "system"\n}\n', "this is HCL"),
    ('# The controller\nvariable "a" {}\n\njob "secret" {\n  meta { a = "b: c" }\n}\n', "this is HCL")], ids=lambda value: repr(value)[:24])
def test_bad_input_gets_its_cause_and_is_not_echoed(text, cause):
    message = refusal(text, IMAGE)
    assert cause in message and "secr" not in message


def test_a_name_in_a_message_is_harmless():
    assert "csi\\x1b[2J" in refusal(outline("hostpath").replace("name: csi-hostpathplugin,", 'name: "csi\\e[2J",'), IMAGE)
