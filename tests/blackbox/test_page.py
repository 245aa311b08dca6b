"""The status page in a real browser."""
import pytest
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
