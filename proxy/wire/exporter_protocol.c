#include "proxy/wire/exporter_protocol.h"

#include "proxy/base/json.h"
#include "proxy/base/text.h"
#include "proxy/wire/grpc.h"
#include "proxy/wire/headers.h"

#include <stdio.h>

#define STATE_HEADER "csimux-replica"
#define REASON_HEADER "csimux-reason"
#define OUTCOME_HEADER "csimux-outcome"
#define FENCE_HEADER "csimux-fence"
#define LONGEST_TIME_LEFT (INT64_C(1) << 40) /* milliseconds */

static const char *const states[] = {[ROUTER_DOWN] = "down",
                                     [ROUTER_SILENT] = "silent",
                                     [ROUTER_UNREADY] = "unready",
                                     [ROUTER_LIVE] = "live"};
static const char *const outcomes[] = {[ROUTER_OUTCOME_NOT_RUN] = "not-run",
                                       [ROUTER_OUTCOME_LOST] = "lost",
                                       [ROUTER_OUTCOME_UNKNOWN] = "unknown"};

bool exporter_is_header(bytes name)
{
    return bytes_are(name, EXPORTER_FRONT_HEADER) || bytes_are(name, STATE_HEADER) ||
           bytes_are(name, REASON_HEADER) || bytes_are(name, OUTCOME_HEADER) ||
           bytes_are(name, FENCE_HEADER);
}

unsigned exporter_read_version(bytes value)
{
    uint64_t version;
    return text_to_number(value, UINT16_MAX, &version) && version ? (unsigned)version : 1;
}

void exporter_write(struct buffer *list, enum router_state state, const char *reason,
                    enum router_outcome outcome)
{
    headers_add_text(list, STATE_HEADER, states[state]);
    if (state != ROUTER_LIVE) {
        struct buffer encoded = {0};
        grpc_encode_message(&encoded, bytes_of(reason), false);
        headers_add_text(list, REASON_HEADER, buffer_text(&encoded));
        buffer_free(&encoded);
    }
    if (outcome != ROUTER_OUTCOME_NONE)
        headers_add_text(list, OUTCOME_HEADER, outcomes[outcome]);
}

void exporter_write_fence(struct buffer *list, const struct router_fence_view *fence,
                          router_time now)
{
    struct buffer value = {0};
    json_write(&value,
               json_pack("{ss so sI}", "call",
                         fence->kind == ROUTER_PUBLISH ? "publish" : "unpublish", "node",
                         json_from_text(fence->node, EXPORTER_LONGEST_NODE), "expires_in_ms",
                         (json_int_t)((fence->expires - now) / ROUTER_MILLISECOND)));
    headers_add_text(list, FENCE_HEADER, buffer_text(&value));
    buffer_free(&value);
}

static void read_fence(bytes value, struct exporter_fence *fence)
{
    json_t *object = value.data ? json_read(value) : NULL;
    bytes call = json_text_at(object, "call"), node = json_text_at(object, "node");
    int64_t left = json_integer_at(object, "expires_in_ms");
    fence->present = bytes_are(call, "publish") || bytes_are(call, "unpublish");
    fence->kind = bytes_are(call, "publish") ? ROUTER_PUBLISH : ROUTER_UNPUBLISH;
    fence->time_left = left > 0 && left < LONGEST_TIME_LEFT ? left * ROUTER_MILLISECOND : 0;
    fence->node_size = node.size < sizeof fence->node ? node.size : sizeof fence->node;
    if (node.data)
        memcpy(fence->node, node.data, fence->node_size);
    json_decref(object);
}

bool exporter_read(const struct buffer *list, struct exporter_report *report)
{
    bytes state = headers_find(list, STATE_HEADER), outcome = headers_find(list, OUTCOME_HEADER);
    if (!state.data)
        return false;

    /* A word from a later release is read in the way that does least harm. */
    report->state = ROUTER_UNREADY;
    for (enum router_state each = ROUTER_DOWN; each <= ROUTER_LIVE; each++) {
        if (bytes_are(state, states[each]))
            report->state = each;
    }
    report->outcome = outcome.data ? ROUTER_OUTCOME_UNKNOWN : ROUTER_OUTCOME_NONE;
    for (enum router_outcome each = ROUTER_OUTCOME_NOT_RUN; each <= ROUTER_OUTCOME_UNKNOWN;
         each++) {
        if (bytes_are(outcome, outcomes[each]))
            report->outcome = each;
    }

    read_fence(headers_find(list, FENCE_HEADER), &report->fence);

    struct buffer decoded = {0}, reason = {0};
    grpc_decode_message(&decoded, headers_find(list, REASON_HEADER));
    text_add_plain(&reason, buffer_bytes(&decoded), sizeof report->reason);
    snprintf(report->reason, sizeof report->reason, "behind its exporter: %s",
             buffer_text(&reason));
    buffer_free(&decoded);
    buffer_free(&reason);
    return true;
}
