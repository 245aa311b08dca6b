/* What the shared record shows of other fronts' attaches and detaches. It has only their digests,
 * and not how they ended, but it outlasts a front that is killed. */
#include "routing/calls/private.h"

struct heard {
    UT_hash_handle hh;
    uint64_t volume;
    struct hearsay is;
};

static uint64_t digest_of(struct router_bytes volume)
{
    return router_key_of(ROUTER_PUBLISH, volume, (struct router_bytes){0}).volume;
}

static struct heard *find(const struct calls *calls, uint64_t volume)
{
    struct heard *heard;
    HASH_FIND(hh, calls->heard, &volume, sizeof volume, heard);
    return heard;
}

static void forget(struct calls *calls, struct heard *heard)
{
    const struct base *base = calls->base;
    if (!heard)
        return;
    HASH_DEL(calls->heard, heard); /* NOLINT(clang-analyzer-unix.Malloc) */
    base_release(base, heard);
}

static void note_move(struct calls *calls, uint64_t volume)
{
    size_t size = MOVE_SHELVES * sizeof *calls->moved_at;
    if (!calls->moved_at)
        calls->moved_at = memset(base_allocate(calls->base, size), 0, size);
    calls->moved_at[volume % MOVE_SHELVES] = calls->base->now;
}

static void take_attach(struct calls *calls, struct router_key attach)
{
    const struct base *base = calls->base;
    struct heard *heard = find(calls, attach.volume);
    if (!heard) {
        if (HASH_COUNT(calls->heard) == ROUTER_MAX_REMEMBERED)
            forget(calls, calls->heard);
        heard = base_allocate(base, sizeof *heard);
        *heard = (struct heard){.volume = attach.volume};
        HASH_ADD(hh, calls->heard, volume, sizeof heard->volume, heard);
    }
    uint32_t *nodes = heard->is.nodes;
    nodes[nodes[0] && nodes[0] != attach.node] = attach.node;
}

static void take_detach(struct calls *calls, struct router_key detach)
{
    struct heard *heard = find(calls, detach.volume);
    if (!heard)
        return;
    uint32_t *nodes = heard->is.nodes;
    nodes[0] = nodes[0] == detach.node ? nodes[1] : nodes[0];
    nodes[1] = nodes[1] == detach.node || nodes[1] == nodes[0] ? 0 : nodes[1];
    if (!detach.node || !nodes[0])
        forget(calls, heard);
}

static void take_call(void *context, struct router_key key)
{
    struct calls *calls = context;
    calls->base->attachment_call_at = calls->base->now;
    note_move(calls, key.volume);
    if (key.kind == ROUTER_UNPUBLISH) {
        take_detach(calls, key);
        volume_note_others_detach(calls, key);
    } else if (SAFEGUARD(hearsay)) {
        take_attach(calls, key);
    }
}

void calls_note_others_calls(struct calls *calls)
{
    if (ledger_has_missed_calls(calls->ledger)) {
        calls->all_moved_at = calls->base->attachment_call_at = calls->base->now;
        hearsay_clear(calls);
    }
    ledger_each_new_call(calls->ledger, take_call, calls);
}

void hearsay_note_success(struct calls *calls, struct router_key key, bool multi_node)
{
    note_move(calls, key.volume);
    if (key.kind == ROUTER_UNPUBLISH)
        take_detach(calls, key);
    else if (!multi_node)
        forget(calls, find(calls, key.volume));
}

void hearsay_clear(struct calls *calls)
{
    while (calls->heard)
        forget(calls, calls->heard);
}

bool calls_moved_since(const struct calls *calls, struct router_bytes volume, router_time time)
{
    return calls->all_moved_at >= time ||
           (calls->moved_at && calls->moved_at[digest_of(volume) % MOVE_SHELVES] >= time);
}

struct hearsay calls_hearsay(const struct calls *calls, struct router_bytes volume)
{
    const struct heard *heard = calls->heard ? find(calls, digest_of(volume)) : NULL;
    return heard ? heard->is : (struct hearsay){{0}};
}

void calls_forget_hearsay(struct calls *calls, struct router_bytes volume)
{
    if (calls->heard)
        forget(calls, find(calls, digest_of(volume)));
}
