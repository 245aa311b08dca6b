/* Where a volume may be, when its driver cannot tell. A lead may be wrong, so it only says where to
 * look: what makes a detach safe is the reading of the claims. */
#include "routing/repair/private.h"

struct lead lead_next(const struct audit *audit, struct router_bytes volume, size_t *position)
{
    size_t wanted = (*position)++;
    struct router_bytes node = calls_whereabouts(audit->calls, volume).node;
    if (node.size && wanted-- == 0)
        return (struct lead){node, AUDIT_BY_MEMORY};
    if (ledger_suspected_holder(audit->ledger, volume, wanted, &node))
        return (struct lead){node, AUDIT_BY_SUSPECT};
    return (struct lead){0};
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

struct router_bytes lead_in_text(const struct cluster *cluster, struct router_bytes text,
                                 struct router_bytes except)
{
    for (size_t i = 0; cluster && i < cluster->node_count; i++) {
        if (!bytes_equal(cluster->nodes[i].id, except) && names(text, cluster->nodes[i].id))
            return cluster->nodes[i].id;
    }
    return (struct router_bytes){0};
}

void leads_learn(struct audit *audit, struct router_bytes volume, struct router_bytes node)
{
    struct whereabouts known = calls_whereabouts(audit->calls, volume);
    if (!bytes_equal(known.node, node) && !known.is_busy &&
        !ledger_has_open_row(audit->ledger, volume) &&
        !ledger_entered_since(audit->ledger, volume, audit->pass_moment))
        calls_note_whereabouts(audit->calls, volume, node);
}
