/* A detach that failed stays listed until something clears it: by its front, by that front's next
 * life if there is a file, and by every front if there is a store. */
#include "tests/router-sim/fleet/watch.h"

#define TIME_TO_WRITE SECOND /* to a file */

enum {
    PLACES = MAX_VOLUMES * (MAX_NODES + 1)
};

static int place_of(int volume, int node)
{
    return volume * (MAX_NODES + 1) + node;
}

/* A bit for each place. */
struct listing {
    uint64_t life;
    unsigned all, own;
};

static void mark_listed(void *context, const struct router_suspect_view *suspect)
{
    struct listing *listing = context;
    if (suspect->cause != ROUTER_UNPUBLISH_FAILED)
        return;
    struct operation detach = operation_named(ROUTER_UNPUBLISH, suspect->volume, suspect->node);
    unsigned bit = 1U << place_of(detach.volume, detach.node);
    listing->all |= bit;
    listing->own |= suspect->route->front == listing->life ? bit : 0;
}

static struct listing listed_by(const struct csimux *csimux)
{
    struct listing listing = {.life = csimux->config->life};
    router_each_suspect(csimux->router, SIZE_MAX, mark_listed, &listing);
    return listing;
}

static const struct csimux *as_front(const struct process *process)
{
    bool is = process->service->program == &CSIMUX && !process->service->replica;
    return is ? process->state : NULL;
}

static bool had_publish(const struct csimux *csimux, int volume, router_time since)
{
    const struct caller *call;
    TAILQ_FOREACH (call, &csimux->calls, in_calls) {
        if (kind_of(call) == ROUTER_PUBLISH && call->request.operation.volume == volume)
            return true;
    }
    return csimux->publish_ended[volume] > since;
}

/* A stale detach is not listed. Only another front's Publish makes one so, or a lost record. A
 * front's own can look like another's, if it never heard that its write was taken. */
static bool may_be_stale(const struct caller *detach)
{
    const struct csimux *csimux = detach->csimux;
    router_time since = detach->read - TIME_TO_HEAR;
    if (!is_calm_since(since) || csimux->first_saw_record > detach->read)
        since = 0;
    /* A mark that has been forgotten could have been any front's, and for any volume. */
    bool any = fleet.short_of_room && !since;
    for (const struct process *each = fleet.processes; each; each = each->older) {
        const struct csimux *other = as_front(each);
        if (!other || (other == csimux && !any && csimux->write_failed <= since))
            continue;
        for (int volume = 0; volume < MAX_VOLUMES; volume++) {
            if ((any || volume == detach->request.operation.volume) &&
                had_publish(other, volume, since))
                return true;
        }
    }
    return fleet.store.deleted > since;
}

void suspects_note_failure(const struct caller *detach)
{
    struct csimux *csimux = detach->csimux;
    if (!is_front(csimux))
        return;
    struct operation operation = detach->request.operation;
    int place = place_of(operation.volume, operation.node);
    fleet.ever_failed |= 1U << place;
    if (csimux->shutting_down || (detach->is_repair && !detach->losses && !detach->is_answered))
        return;
    struct suspicion *suspicion = &csimux->suspicions[place];
    bool is_optional = is_shared(csimux) && may_be_stale(detach);
    if (suspicion->stands && (is_optional || suspicion->arrival > detach->arrival))
        return;
    *suspicion = (struct suspicion){
        .stands = true,
        .is_optional = is_optional,
        .arrival = detach->arrival,
        .arrived = detach->request.arrived,
        .failed = sim.now,
    };
    csimux->suspects_changed = true;
}

void suspicions_note_success(const struct attempt *attempt)
{
    struct csimux *csimux = attempt->link->csimux;
    struct operation operation = attempt->call->request.operation;
    for (int node = 0; node <= ALL_NODES; node++) {
        if (!names_node(operation, node) && !(adds(operation) && node == ALL_NODES))
            continue;
        int place = place_of(operation.volume, node);
        csimux->succeeded[place] = sim.now;
        if (attempt->call->arrival >= csimux->suspicions[place].arrival ||
            (operation.kind == ROUTER_DELETE && is_shared(csimux)))
            csimux->suspicions[place].stands = false;
    }
    csimux->suspects_changed = true;
}

/* Fronts share no clock, so any success that came after the detach arrived counts as later. */
static bool may_be_cleared(const struct csimux *csimux, int place)
{
    router_time since = csimux->suspicions[place].arrived;
    for (const struct process *each = fleet.processes; each; each = each->older) {
        const struct csimux *other = as_front(each);
        if (other &&
            ((other != csimux && other->succeeded[place] >= since) || other->audited >= since))
            return true;
    }
    return fleet.store.deleted >= since;
}

void check_suspects(struct csimux *csimux)
{
    size_t count = router_stats(csimux->router)->suspects;
    if (csimux->has_unsaved_suspects) {
        struct router_store_view store = router_store_view(csimux->router, sim.now);
        csimux->has_unsaved_suspects = store.unsaved || store.problem || csimux->asks_store;
    }
    if (!csimux->suspects_changed && count == csimux->suspect_count)
        return;
    csimux->suspects_changed = false;
    csimux->suspect_count = count;

    struct listing listing = listed_by(csimux);
    unsigned listed = listing.all;
    require(!(listed & ~fleet.ever_failed), SUSPECTS_LISTED, "a listed detach never failed");
    for (int place = 0; place < PLACES; place++) {
        struct suspicion *suspicion = &csimux->suspicions[place];
        bool is_listed = listed >> place & 1, is_new = suspicion->stands && !suspicion->was_checked;
        suspicion->was_checked = true;
        if (!is_shared(csimux)) {
            require(is_listed == suspicion->stands, SUSPECTS_LISTED,
                    "the listed detaches are not those that failed and stayed so");
        } else if (is_new) {
            require(is_listed || suspicion->is_optional, SUSPECTS_LISTED,
                    "a detach failed, and is not listed");
            /* A listing may be an older detach's, and say nothing of one that could be stale. */
            suspicion->stands =
                suspicion->is_optional ? (listing.own & ~csimux->raised) >> place & 1 : is_listed;
            csimux->has_unsaved_suspects = true;
        } else if (suspicion->stands && !is_listed) {
            trace_detail("%s no longer lists the detach of v%d from n%d", name_of(csimux->process),
                         place / (MAX_NODES + 1), place % (MAX_NODES + 1));
            require(may_be_cleared(csimux, place), SUSPECTS_SHARED,
                    "a suspect vanished, and nothing had cleared it");
            suspicion->stands = false;
        }
    }
    csimux->raised = listing.own;
}

void suspects_note_start(struct csimux *csimux)
{
    if (csimux->config->home != ROUTER_IN_FILE || !is_front(csimux))
        return;
    const struct process *before = csimux->process->older;
    while (before && before->service != csimux->process->service)
        before = before->older;
    unsigned listed = listed_by(csimux).all;
    for (int place = 0; before && place < PLACES; place++) {
        const struct csimux *earlier = before->state;
        const struct suspicion *was = &earlier->suspicions[place];
        csimux->suspicions[place].stands = listed >> place & 1;
        require(listed >> place & 1 || !was->stands || earlier->shared_at ||
                    latest(latest(was->failed, before->frozen_until), file_troubled_until(csimux)) +
                            TIME_TO_WRITE >
                        earlier->died,
                SUSPECTS_LISTED, "a suspect did not survive a restart");
    }
}

void check_suspects_are_shared(void)
{
    if (fleet.front_config.home != ROUTER_IN_STORE || !is_calm_since(sim.now - TIME_TO_HEAR))
        return;
    unsigned everywhere = ~0U;
    for (int i = 0; i < fleet.front_count; i++)
        everywhere &=
            fleet.fronts[i]->process ? listed_by(fleet.fronts[i]->process->state).all : ~0U;
    for (const struct process *each = fleet.processes; each; each = each->older) {
        const struct csimux *csimux = as_front(each);
        /* What a front had in its file alone is checked when it restarts. */
        if (!csimux || (each->dead && (csimux->has_unsaved_suspects || !is_shared(csimux))))
            continue;
        for (int place = 0; place < PLACES; place++) {
            const struct suspicion *suspicion = &csimux->suspicions[place];
            require(!suspicion->stands || everywhere >> place & 1 ||
                        during(suspicion->failed + TIME_TO_HEAR) || may_be_cleared(csimux, place),
                    SUSPECTS_SHARED, "a front does not list a detach that failed through another");
        }
    }
}
