#include "proxy/wire/exporter_protocol.h"

#include "proxy/base/text.h"
#include "proxy/core/wording.h"
#include "proxy/wire/grpc.h"
#include "proxy/wire/headers.h"

#include <stdio.h>

#define STATE_HEADER "csimux-replica"
#define REASON_HEADER "csimux-reason"
#define OUTCOME_HEADER "csimux-outcome"

static const char *const outcomes[] = {
    [RELAY_NOT_RUN] = "not-run", [RELAY_LOST] = "lost", [RELAY_UNKNOWN] = "unknown"};

bool exporter_is_header(bytes name)
{
    return bytes_are(name, EXPORTER_FRONT_HEADER) || bytes_are(name, STATE_HEADER) ||
           bytes_are(name, REASON_HEADER) || bytes_are(name, OUTCOME_HEADER);
}

void exporter_write(struct buffer *list, enum router_state state, const char *reason,
                    enum exporter_outcome outcome)
{
    headers_add_text(list, STATE_HEADER, wording_state(state));
    if (state != ROUTER_LIVE) {
        struct buffer encoded = {0};
        grpc_encode_message(&encoded, bytes_of(reason), false);
        headers_add_text(list, REASON_HEADER, buffer_text(&encoded));
        buffer_free(&encoded);
    }
    if (outcome != RELAY_ANSWERED)
        headers_add_text(list, OUTCOME_HEADER, outcomes[outcome]);
}

bool exporter_read(const struct buffer *list, struct exporter_report *report)
{
    bytes state = headers_find(list, STATE_HEADER), outcome = headers_find(list, OUTCOME_HEADER);
    if (!state.data)
        return false;

    /* A word from a later release is read in the way that does least harm. */
    report->state = ROUTER_UNREADY;
    for (enum router_state each = ROUTER_DOWN; each <= ROUTER_LIVE; each++) {
        if (bytes_are(state, wording_state(each)))
            report->state = each;
    }
    report->outcome = outcome.data ? RELAY_UNKNOWN : RELAY_ANSWERED;
    for (enum exporter_outcome each = RELAY_NOT_RUN; each <= RELAY_UNKNOWN; each++) {
        if (bytes_are(outcome, outcomes[each]))
            report->outcome = each;
    }

    struct buffer decoded = {0}, reason = {0};
    grpc_decode_message(&decoded, headers_find(list, REASON_HEADER));
    text_add_plain(&reason, buffer_bytes(&decoded), sizeof report->reason);
    snprintf(report->reason, sizeof report->reason, "behind its exporter: %s",
             buffer_text(&reason));
    buffer_free(&decoded);
    buffer_free(&reason);
    return true;
}
