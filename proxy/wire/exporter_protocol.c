#include "proxy/wire/exporter_protocol.h"

#include "proxy/base/text.h"
#include "proxy/wire/exact_json.h"
#include "proxy/wire/grpc.h"
#include "proxy/wire/headers.h"

#include <inttypes.h>
#include <stdio.h>

#define STATE_HEADER "csimux-replica"
#define REASON_HEADER "csimux-reason"
#define OUTCOME_HEADER "csimux-outcome"
#define FENCE_HEADER "csimux-fence"
#define PROFILE_HEADER "csimux-exporter"
#define LONGEST_TIME_LEFT (INT64_C(1) << 40) /* milliseconds */
#define LATEST_EXPIRY INT64_C(253402300799)  /* the end of the year 9999 */
#define IS_EARLY 1U                          /* a ticket's marks */
#define FOLLOWS_ITS_LIKE 2U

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
           bytes_are(name, FENCE_HEADER) || bytes_are(name, PROFILE_HEADER) ||
           bytes_are(name, EXPORTER_TICKET_HEADER);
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

bytes exporter_write_ticket(const struct router_ticket *ticket, char storage[EXPORTER_TICKET_SIZE])
{
    snprintf(storage, EXPORTER_TICKET_SIZE, "%" PRIx64 ".%" PRIx64 ".%" PRIx64 ".%" PRIx64 ".%x",
             ticket->id.front, ticket->id.number, ticket->exporter, ticket->process,
             (ticket->is_early ? IS_EARLY : 0U) |
                 (ticket->follows_its_like ? FOLLOWS_ITS_LIKE : 0U));
    return bytes_of(storage);
}

bool exporter_read_ticket(bytes value, struct router_ticket *ticket)
{
    uint64_t marks = 0;
    bool is_sound = text_take_hex(&value, &ticket->id.front) &&
                    text_take_hex(&value, &ticket->id.number) &&
                    text_take_hex(&value, &ticket->exporter) &&
                    (!value.size || text_take_hex(&value, &ticket->process)) &&
                    (!value.size || text_take_hex(&value, &marks));
    ticket->is_early = marks & IS_EARLY;
    ticket->follows_its_like = marks & FOLLOWS_ITS_LIKE;
    return is_sound;
}

static void add_json(struct buffer *list, const char *name, json_t *object)
{
    struct buffer value = {0};
    json_write(&value, object);
    headers_add_text(list, name, buffer_text(&value));
    buffer_free(&value);
}

void exporter_write_profile(struct buffer *list, const struct exporter_profile *profile)
{
    const struct router_location *location = &profile->location;
    json_t *hops = json_array();
    for (size_t i = 0; i < profile->hop_count; i++)
        json_array_append_new(hops, json_pack("[oI]", exact_from_u64(profile->hops[i].life),
                                              (json_int_t)profile->hops[i].distance));
    add_json(list, PROFILE_HEADER,
             json_pack("{so so so so so sb so sI}", "life", exact_from_u64(location->exporter),
                       "seat", exact_from_u64(location->seat), "key", exact_from_u64(location->key),
                       "host", exact_from_bytes(bytes_of(location->host)), "place",
                       exact_from_bytes(bytes_of(location->place)), "last_resort",
                       profile->last_resort, "reach", hops, "certificate_expires",
                       (json_int_t)profile->certificate_expiry));
}

static void read_hops(const json_t *hops, struct exporter_profile *profile)
{
    profile->hop_count = 0;
    for (size_t i = 0; i < json_array_size(hops) && i < ROUTER_MAX_REACH; i++) {
        const json_t *hop = json_array_get(hops, i);
        uint64_t life, distance;
        if (exact_to_u64(json_array_get(hop, 0), &life) &&
            exact_to_count(json_array_get(hop, 1), UINT16_MAX, &distance))
            profile->hops[profile->hop_count++] = (struct router_hop){life, (unsigned)distance};
    }
}

static void read_profile(bytes value, struct exporter_profile *profile)
{
    json_t *object = value.data ? json_read(value) : NULL;
    struct router_location *location = &profile->location;
    *location = (struct router_location){0};
    if (!exact_to_u64(json_object_get(object, "life"), &location->exporter) ||
        !exact_to_u64(json_object_get(object, "key"), &location->key) ||
        !exact_to_text(json_object_get(object, "host"), location->host, sizeof location->host) ||
        !exact_to_text(json_object_get(object, "place"), location->place, sizeof location->place))
        *location = (struct router_location){0};
    else
        exact_to_u64(json_object_get(object, "seat"), &location->seat);
    profile->last_resort = json_is_true(json_object_get(object, "last_resort"));
    int64_t expiry = json_integer_at(object, "certificate_expires");
    profile->certificate_expiry = expiry > 0 && expiry <= LATEST_EXPIRY ? expiry : 0;
    read_hops(json_object_get(object, "reach"), profile);
    json_decref(object);
}

void exporter_write_fence(struct buffer *list, const struct router_fence_view *fence,
                          router_time now)
{
    json_t *left = fence->expires == ROUTER_NEVER
                       ? json_null()
                       : json_integer((fence->expires - now) / ROUTER_MILLISECOND);
    add_json(list, FENCE_HEADER,
             json_pack("{so so so sb}", "call", exact_from_kind(fence->kind), "node",
                       json_from_text(fence->node, EXPORTER_LONGEST_NODE), "expires_in_ms", left,
                       "let_go", fence->let_go));
}

static void read_fence(bytes value, struct exporter_fence *fence)
{
    json_t *object = value.data ? json_read(value) : NULL;
    bytes node = json_text_at(object, "node");
    int64_t left = json_integer_at(object, "expires_in_ms");
    fence->present = exact_to_kind(json_object_get(object, "call"), &fence->kind);
    fence->time_left = left > 0 && left < LONGEST_TIME_LEFT ? left * ROUTER_MILLISECOND : 0;
    if (json_is_null(json_object_get(object, "expires_in_ms")))
        fence->time_left = ROUTER_NEVER;
    fence->let_go = json_is_true(json_object_get(object, "let_go"));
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
    read_profile(headers_find(list, PROFILE_HEADER), &report->profile);

    struct buffer decoded = {0}, reason = {0};
    grpc_decode_message(&decoded, headers_find(list, REASON_HEADER));
    buffer_add_text(&reason, "behind its exporter: ");
    text_add_plain(&reason, buffer_bytes(&decoded), sizeof report->reason);
    decoded.size = 0; /* escapes made it longer, so cut it again, between two characters */
    text_add_plain(&decoded, buffer_bytes(&reason), sizeof report->reason - sizeof "...");
    snprintf(report->reason, sizeof report->reason, "%s", buffer_text(&decoded));
    buffer_free(&decoded);
    buffer_free(&reason);
    return true;
}
