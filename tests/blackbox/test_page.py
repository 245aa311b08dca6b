"""The status page in a real browser."""
import pytest
from harness import csi
from harness.browser import Page

pytestmark = pytest.mark.viewers


def test_the_page_in_each_state(three_states):
    for mux, state in three_states:
        page = Page(mux)
        assert state in page.text.lower()
        assert state == "healthy" or "healthy" not in page.text.lower()
        for replica in mux.status()["replicas"]:
            assert replica["endpoint"] in page.text
        attributes = [attributes for _, attributes in page.elements]
        assert any(each.get("http-equiv") == "refresh" for each in attributes)
        beats = {each["class"] for tag, each in page.elements if tag == "i"}
        assert ("live" if state == "healthy" else "down") in beats
        assert state != "healthy" or "down" not in beats
        assert not any("//" in each.get("src", "") + each.get("href", "") for each in attributes)


def test_a_volume_in_trouble_is_explained(world):
    replica = world.replica()
    replica.on_call = lambda call: call.answer(code="ABORTED")
    mux = world.mux(replica)
    mux.call(csi.unpublish("<script>x</script>", "<img src=x>"))
    page, [trouble] = Page(mux), mux.status()["troubles"]
    assert all(trouble[line] in page.text for line in ("summary", "where", "by_itself", "command", "risk"))
    assert "the driver failed a detach with ABORTED" in page.text
    assert not {"script", "img"} & {tag for tag, _ in page.elements}
