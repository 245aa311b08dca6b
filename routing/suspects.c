/* The list of attachments that may be stuck. It informs the operator and decides nothing. */
#include "routing/internal.h"

void suspect_remove(struct router *router, struct suspect *suspect)
{
    struct volume *volume = suspect->volume;
    TAILQ_REMOVE(&router->suspects, suspect, in_router);
    LIST_REMOVE(suspect, in_volume);
    router->stats.suspects--;
    bytes_clear(router, &suspect->node);
    bytes_clear(router, &suspect->attached_to);
    router_release(router, suspect);
    volume_release_if_unused(router, volume);
}

static struct suspect *find(const struct volume *volume, enum router_suspicion cause,
                            struct router_bytes node)
{
    struct suspect *suspect;
    LIST_FOREACH (suspect, &volume->suspects, in_volume) {
        if (suspect->cause == cause && bytes_equal(suspect->node, node))
            break;
    }
    return suspect;
}

void suspect_add(struct router *router, struct volume *volume, enum router_suspicion cause,
                 struct router_bytes node, uint64_t call_id, int code)
{
    if (volume->id.size > ROUTER_MAX_REMEMBERED_ID || node.size > ROUTER_MAX_REMEMBERED_ID) {
        router->stats.suspects_dropped++;
        return;
    }
    struct suspect *suspect = find(volume, cause, node);
    bool is_new = !suspect;
    if (is_new) {
        if (router->stats.suspects == ROUTER_MAX_SUSPECTS) {
            suspect_remove(router, TAILQ_LAST(&router->suspects, suspect_list));
            router->stats.suspects_dropped++;
        }
        suspect = router_allocate(router, sizeof *suspect);
        *suspect = (struct suspect){.volume = volume, .cause = cause, .since = router->now};
        bytes_assign(router, &suspect->node, node);
        TAILQ_INSERT_HEAD(&router->suspects, suspect, in_router);
        LIST_INSERT_HEAD(&volume->suspects, suspect, in_volume);
        router->stats.suspects++;
    }
    suspect->code = code;
    if (call_id > suspect->call_id)
        suspect->call_id = call_id;
    bytes_assign(router, &suspect->attached_to, volume->attached_to);
    if (is_new) {
        struct router_suspect_view view = suspect_view(suspect);
        router->actions.suspect_added(router->actions.context, &view);
    }
}

static bool cleared_by(const struct suspect *suspect, enum router_kind kind,
                       struct router_bytes node)
{
    if (kind == ROUTER_DELETE || (kind == ROUTER_UNPUBLISH && !node.size))
        return true;
    struct router_bytes holder = suspect_view(suspect).detach_from;
    /* After a Publish, the node is meant to have the volume: detaching it would do harm. */
    if (kind == ROUTER_PUBLISH)
        return bytes_equal(suspect->node, node) || bytes_equal(holder, node) || !suspect->node.size;
    if (suspect->cause == ROUTER_PUBLISH_REFUSED && !holder.size)
        return !bytes_equal(suspect->node, node); /* the holder is unknown, but is another node */
    return bytes_equal(holder, node);
}

static void note_success(struct router *router, struct volume *volume, enum router_kind kind,
                         struct router_bytes node, uint64_t call_id)
{
    struct suspect *next;
    for (struct suspect *suspect = LIST_FIRST(&volume->suspects); suspect; suspect = next) {
        next = LIST_NEXT(suspect, in_volume);
        /* A slow attach that lands after its detach gave up is the very case to keep listed. */
        if (call_id >= suspect->call_id && cleared_by(suspect, kind, node))
            suspect_remove(router, suspect);
    }
    if (kind == ROUTER_PUBLISH)
        volume_remember(router, volume, node);
    else if (kind == ROUTER_DELETE || !node.size || bytes_equal(volume->attached_to, node))
        volume_forget(router, volume);
}

void suspects_note_result(struct router *router, struct volume *volume, enum router_kind kind,
                          struct router_bytes node, uint64_t call_id, int code)
{
    if (code == ROUTER_OK) {
        if (kind != ROUTER_MUTATE)
            note_success(router, volume, kind, node, call_id);
    } else if (kind == ROUTER_UNPUBLISH) {
        suspect_add(router, volume, ROUTER_UNPUBLISH_FAILED, node, call_id, code);
    } else if (kind == ROUTER_PUBLISH &&
               (code == ROUTER_FAILED_PRECONDITION || code == ROUTER_ALREADY_EXISTS)) {
        suspect_add(router, volume, ROUTER_PUBLISH_REFUSED, node, call_id, code);
    }
}
