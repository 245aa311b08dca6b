/* Where a volume may be, when its driver cannot tell. A lead may be wrong, so it only says where to
 * look: what makes a detach safe is the reading of the claims. */
#include "routing/repair/private.h"

static void add(struct leads *leads, struct lead lead)
{
    struct lead *like = leads->items;
    while (like < leads->items + leads->count && !bytes_equal(like->node, lead.node))
        like++;
    if (like < leads->items + leads->count) {
        like->is_unfinished |= lead.is_unfinished;
        like->may_yet_land |= lead.may_yet_land;
        like->is_suspect |= lead.is_suspect;
    } else if (lead.node.size && leads->count < MAX_LEADS) {
        leads->items[leads->count++] = lead;
    }
}

static void add_suspect(void *context, const struct router_suspect_view *suspect)
{
    bool is_unfinished = suspect->cause == ROUTER_PUBLISH_UNFINISHED ||
                         suspect->cause == ROUTER_PUBLISH_FENCE_EXPIRED;
    if (!suspect->lacks_id)
        add(context, (struct lead){suspect->detach_from, AUDIT_BY_SUSPECT, is_unfinished,
                                   suspect->may_yet_land, true});
}

static struct router_bytes node_with_digest(const struct cluster *nodes, uint32_t digest)
{
    for (size_t i = 0; nodes && digest && i < nodes->node_count; i++) {
        struct router_bytes id = nodes->nodes[i].id;
        if (router_key_of(ROUTER_PUBLISH, (struct router_bytes){0}, id).node == digest)
            return id;
    }
    return (struct router_bytes){0};
}

void leads_find(const struct calls *calls, const struct ledger *ledger, const struct cluster *nodes,
                struct router_bytes volume, struct leads *leads)
{
    leads->count = 0;
    add(leads, (struct lead){calls_whereabouts(calls, volume).node, .evidence = AUDIT_BY_MEMORY});
    ledger_each_suspect_of(ledger, volume, add_suspect, leads);
    struct hearsay heard = calls_hearsay(calls, volume);
    for (size_t i = 0; i < sizeof heard.nodes / sizeof *heard.nodes; i++)
        add(leads,
            (struct lead){node_with_digest(nodes, heard.nodes[i]), .evidence = AUDIT_BY_MEMORY});
}

static bool is_letter_or_digit(struct router_bytes text, size_t at)
{
    uint8_t byte = at < text.size ? text.data[at] : 0, letter = byte | 0x20;
    return (byte >= '0' && byte <= '9') || (letter >= 'a' && letter <= 'z');
}

/* Whether an id could go on at `at`, on the way to `beyond`. */
static bool goes_on(struct router_bytes text, size_t at, size_t beyond)
{
    uint8_t byte = at < text.size ? text.data[at] : 0;
    return is_letter_or_digit(text, at) ||
           ((byte == '-' || byte == '_' || byte == '.') && is_letter_or_digit(text, beyond));
}

static bool names(struct router_bytes text, struct router_bytes id)
{
    for (size_t at = 0; at + id.size <= text.size; at++) {
        if (text.data[at] == id.data[0] && memcmp(text.data + at, id.data, id.size) == 0 &&
            !goes_on(text, at - 1, at - 2) && !goes_on(text, at + id.size, at + id.size + 1))
            return true;
    }
    return false;
}

struct router_bytes lead_in_text(const struct cluster *nodes, struct router_bytes text,
                                 struct router_bytes except)
{
    for (size_t i = 0; nodes && i < nodes->node_count; i++) {
        if (!bytes_equal(nodes->nodes[i].id, except) && names(text, nodes->nodes[i].id))
            return nodes->nodes[i].id;
    }
    return (struct router_bytes){0};
}

void leads_learn(struct audit *audit, struct router_bytes volume, struct router_bytes node)
{
    struct whereabouts known = calls_whereabouts(audit->calls, volume);
    if (known.is_busy || ledger_has_open_row(audit->ledger, volume) ||
        calls_moved_since(audit->calls, volume, audit->pass.began))
        return;
    calls_forget_hearsay(audit->calls, volume);
    if (!cluster_ids_alike(known.node, node))
        calls_note_whereabouts(audit->calls, volume, node);
}
