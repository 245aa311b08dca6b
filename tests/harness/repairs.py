"""The move that repair tests make: `vol` is left on `i-1`, and wanted on `i-2`."""
from . import csi

ATTACH_OLD, ATTACH_NEW = csi.publish("vol", "i-1"), csi.publish("vol", "i-2")


def assert_left_alone(front, driver, outcome):
    answer = front.call(ATTACH_NEW)
    assert answer[:2] == driver.client.call(ATTACH_NEW)[:2] and answer.code != "OK"
    assert driver.attachments() == {"vol": "i-1"}
    assert front.metric(f'repairs_total{{outcome="{outcome}"}}') == 1
