#include "tests/unit/router_words.h"

#include <string.h>

const char *const KIND_WORDS[] = {
    [ROUTER_READ] = "read",     [ROUTER_PUBLISH] = "publish", [ROUTER_UNPUBLISH] = "unpublish",
    [ROUTER_DELETE] = "delete", [ROUTER_MUTATE] = "mutate",   [ROUTER_OPAQUE] = "opaque",
    [ROUTER_CREATE] = "create",
};

const char *const STATE_WORDS[] = {
    [ROUTER_DOWN] = "down",
    [ROUTER_SILENT] = "silent",
    [ROUTER_UNREADY] = "unready",
    [ROUTER_LIVE] = "live",
};

const char *const CAUSE_WORDS[] = {
    [ROUTER_NO_REPLICA] = "no-replica",
    [ROUTER_KEPT_REFUSED] = "kept-refused",
    [ROUTER_CALL_LOST] = "lost",
    [ROUTER_CALL_IN_DOUBT] = "in-doubt",
    [ROUTER_FENCED] = "fenced",
    [ROUTER_CALLER_DEADLINE] = "deadline",
    [ROUTER_CALL_TIMEOUT] = "call-timeout",
    [ROUTER_OVERLOADED] = "overloaded",
    [ROUTER_SHUTDOWN] = "shutdown",
    [ROUTER_NO_STORE] = "no-store",
    [ROUTER_NO_ROOM] = "no-room",
    [ROUTER_STALE] = "stale",
    [ROUTER_BARRED] = "barred",
    [ROUTER_OBJECTED] = "objected",
};

const char *const SWITCH_WORDS[] = {
    [ROUTER_CHOSEN] = "chosen",
    [ROUTER_FAILOVER] = "failover",
    [ROUTER_FAILBACK] = "failback",
};

const char *const FENCE_WORDS[] = {
    [ROUTER_FENCE_SET] = "set",
    [ROUTER_FENCE_LIFTED] = "lifted",
    [ROUTER_FENCE_EXPIRED] = "expired",
    [ROUTER_FENCE_LET_GO] = "let go",
    [ROUTER_FENCE_IN_THE_WAY] = "in the way",
};

const char *const SUSPICION_WORDS[] = {
    [ROUTER_UNPUBLISH_FAILED] = "unpublish-failed",
    [ROUTER_PUBLISH_REFUSED] = "publish-refused",
    [ROUTER_PUBLISH_FENCE_EXPIRED] = "publish-fence-expired",
    [ROUTER_UNPUBLISH_FENCE_EXPIRED] = "unpublish-fence-expired",
    [ROUTER_PUBLISH_UNFINISHED] = "publish-unfinished",
};

const char *word_for_code(int code)
{
    switch (code) {
    case ROUTER_OK:
        return "OK";
    case ROUTER_CANCELLED:
        return "CANCELLED";
    case ROUTER_DEADLINE_EXCEEDED:
        return "DEADLINE_EXCEEDED";
    case ROUTER_ALREADY_EXISTS:
        return "ALREADY_EXISTS";
    case ROUTER_FAILED_PRECONDITION:
        return "FAILED_PRECONDITION";
    case ROUTER_ABORTED:
        return "ABORTED";
    case ROUTER_INTERNAL:
        return "INTERNAL";
    case ROUTER_UNAVAILABLE:
        return "UNAVAILABLE";
    default:
        return "OTHER";
    }
}

struct router_bytes bytes_of_text(const char *text)
{
    return (struct router_bytes){(const uint8_t *)text, strlen(text)};
}

size_t stored_size(const struct router_record *record)
{
    static const size_t COSTS[] = {[ROUTER_ROW] = ROUTER_ROW_COST,
                                   [ROUTER_RUN] = ROUTER_RUN_COST,
                                   [ROUTER_SUSPECT] = ROUTER_SUSPECT_COST};
    const struct router_route *routes[ROUTER_MAX_ROUTES + 1];
    size_t size = ROUTER_HEADING_COST, route_count = 0;
    for (const struct router_item *item = record->items; item < record->items + record->item_count;
         item++) {
        size_t known = 0;
        while (known < route_count && routes[known] != item->route)
            known++;
        if (item->route && known == route_count) {
            if (route_count == ROUTER_MAX_ROUTES)
                return SIZE_MAX;
            size += router_route_cost(routes[route_count++] = item->route);
        }
        size += COSTS[item->is];
    }
    for (size_t i = 0; i < record->id_count; i++)
        size += router_id_cost(record->ids[i]);
    return size;
}
