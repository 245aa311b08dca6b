/* The list of attachments that may be stuck. It informs the operator, and gives the audit leads. */
#include "routing/internal.h"

void suspect_remove(struct router *router, struct suspect *suspect)
{
    struct volume *volume = suspect->volume;
    TAILQ_REMOVE(&router->suspects, suspect, in_router);
    LIST_REMOVE(suspect, in_volume);
    router->stats.suspects--;
    entry_strike(router, &suspect->entry, false);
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

struct suspect *suspect_adopt(struct router *router, struct volume *volume,
                              const struct router_entry *entry)
{
    struct suspect *suspect = router_allocate(router, sizeof *suspect);
    *suspect = (struct suspect){
        .entry = {.route = route_get(router, entry->route), .number = entry->number},
        .volume = volume,
        .cause = entry->cause,
        .code = entry->code,
        .since = router->now,
        .raised_at = router->now,
    };
    bytes_assign(router, &suspect->node, entry->node);
    bytes_assign(router, &suspect->attached_to, entry->attached_to);
    TAILQ_INSERT_HEAD(&router->suspects, suspect, in_router);
    LIST_INSERT_HEAD(&volume->suspects, suspect, in_volume);
    if (++router->stats.suspects > ROUTER_MAX_SUSPECTS) {
        suspect_remove(router, TAILQ_LAST(&router->suspects, suspect_list));
        router->stats.suspects_dropped++;
    }
    struct router_suspect_view view = suspect_view(suspect);
    router->actions.suspect_added(router->actions.context, &view);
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
    bool changed = !suspect || suspect->code != code ||
                   !bytes_equal(suspect->attached_to, volume->attached_to);
    if (suspect) {
        suspect->code = code;
        suspect->raised_at = router->now;
        bytes_assign(router, &suspect->attached_to, volume->attached_to);
    } else {
        suspect = suspect_adopt(router, volume,
                                &(struct router_entry){.route = &router->own_route->is,
                                                       .number = ++router->next_number,
                                                       .node = node,
                                                       .cause = cause,
                                                       .code = code,
                                                       .attached_to = volume->attached_to});
    }
    if (call_id > suspect->call_id)
        suspect->call_id = call_id;
    if (changed)
        entry_changed(router, entry_of_suspect(suspect), false);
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
    else if (kind == ROUTER_DELETE || !node.size ||
             (bytes_equal(volume->attached_to, node) && !volume->multi_node))
        volume_forget(router, volume);
    else if (bytes_equal(volume->attached_to,
                         node)) /* other nodes may have it still, so the mode stays */
        volume_forget_node(router, volume);
}

/* Real drivers say that a disk is attached elsewhere with codes that could mean anything. */
static bool may_be_attached_elsewhere(const struct volume *volume, struct router_bytes node,
                                      int code)
{
    return (code == ROUTER_INTERNAL || code == ROUTER_INVALID_ARGUMENT || code == ROUTER_UNKNOWN) &&
           volume->attached_to.size && !volume->multi_node &&
           !bytes_equal(volume->attached_to, node);
}

void suspects_note_result(struct router *router, struct volume *volume, enum router_kind kind,
                          struct router_bytes node, uint64_t call_id, int code)
{
    if (code == ROUTER_OK) {
        if (kind != ROUTER_MUTATE && kind != ROUTER_CREATE)
            note_success(router, volume, kind, node, call_id);
    } else if (kind == ROUTER_UNPUBLISH) {
        suspect_add(router, volume, ROUTER_UNPUBLISH_FAILED, node, call_id, code);
    } else if (kind == ROUTER_PUBLISH &&
               (code == ROUTER_FAILED_PRECONDITION || code == ROUTER_ALREADY_EXISTS ||
                may_be_attached_elsewhere(volume, node, code))) {
        suspect_add(router, volume, ROUTER_PUBLISH_REFUSED, node, call_id, code);
    }
}
