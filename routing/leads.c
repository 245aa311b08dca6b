/* Where a volume may be, when its driver cannot tell. A lead may be wrong, so it only says where to
 * look: what makes a detach safe is the reading of the claims. */
#include "routing/audit_state.h"

struct lead lead_next(const struct volume *volume, size_t *position)
{
    size_t wanted = (*position)++, passed = 0;
    if (volume->attached_to.size && passed++ == wanted)
        return (struct lead){volume->attached_to, AUDIT_BY_MEMORY};
    const struct suspect *suspect;
    LIST_FOREACH (suspect, &volume->suspects, in_volume) {
        struct router_bytes holder = suspect_view(suspect).detach_from;
        if (holder.size && passed++ == wanted)
            return (struct lead){holder, AUDIT_BY_SUSPECT};
    }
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

void router_attempt_refusal(struct router_attempt *attempt, struct router_bytes text)
{
    attempt->refusal = (struct router_bytes){
        text.data, (size_t)earlier((router_time)text.size, AUDIT_MAX_REFUSAL)};
}

static void move(struct router *router, struct volume *volume, struct router_bytes node)
{
    bool multi_node = volume->multi_node;
    volume->pins++;
    if (node.size)
        volume_remember(router, volume, node);
    else if (multi_node)
        volume_forget_node(router, volume);
    else
        volume_forget(router, volume);
    volume_note_mode(router, volume, multi_node);
    volume_unpin(router, volume);
}

void leads_learn(struct router *router, struct router_bytes id, struct router_bytes node,
                 uint64_t sequence)
{
    const struct volume *known = volume_find(router, 0, id);
    if (known ? bytes_equal(known->attached_to, node) || !TAILQ_EMPTY(&known->queue) ||
                    !LIST_EMPTY(&known->fences)
              : !node.size)
        return;
    /* If the record has been lost meanwhile, its marks no longer show what was entered. */
    if (router->audit->pass_epoch == router->store.epoch &&
        !stale_has_mark_since(router, id, sequence))
        move(router, volume_get(router, 0, id), node);
}

static bool is_taken_back(const struct store *store, size_t position)
{
    const struct router_mark *detach = &store->marks[position];
    for (size_t i = position + 1; i < store->mark_count; i++) {
        const struct router_mark *later = &store->marks[i];
        if (later->kind == ROUTER_PUBLISH && later->volume == detach->volume &&
            (!detach->node || later->node == detach->node))
            return true;
    }
    return false;
}

/* Another front's detach ends a lead. If it then fails, its suspect is a new one. */
void leads_note_marks(struct router *router, uint64_t sequence)
{
    const struct store *store = &router->store;
    size_t first = store->mark_count;
    uint8_t filter[512] = {0};
    bool any = false;
    for (; first && store->marks[first - 1].sequence > sequence; first--) {
        const struct router_mark *mark = &store->marks[first - 1];
        if (mark->kind == ROUTER_UNPUBLISH && mark->front != (uint32_t)router->config.life) {
            filter[mark->volume / 8 % sizeof filter] |= (uint8_t)(1U << mark->volume % 8);
            any = true;
        }
    }
    for (struct volume *volume = any ? TAILQ_FIRST(&router->remembered) : NULL, *next; volume;
         volume = next) {
        next = TAILQ_NEXT(volume, in_remembered);
        if (!volume->attached_to.size ||
            !(filter[volume->mark / 8 % sizeof filter] >> volume->mark % 8 & 1))
            continue;
        uint32_t node = stale_node_mark(volume->attached_to);
        for (size_t i = first; i < store->mark_count; i++) {
            const struct router_mark *mark = &store->marks[i];
            if (mark->kind == ROUTER_UNPUBLISH && mark->volume == volume->mark &&
                mark->front != (uint32_t)router->config.life &&
                (!mark->node || mark->node == node) && !is_taken_back(store, i)) {
                move(router, volume, (struct router_bytes){0});
                break;
            }
        }
    }
}

void router_each_lead(const struct router *router,
                      void (*visit)(void *, const struct audit_attachment *), void *context)
{
    const struct volume *volume;
    TAILQ_FOREACH (volume, &router->remembered, in_remembered) {
        if (volume->attached_to.size)
            visit(context, &(struct audit_attachment){volume->id, volume->attached_to});
    }
}

void router_restore_lead(struct router *router, const struct audit_attachment *lead)
{
    move(router, volume_get(router, 0, lead->volume), lead->node);
}
