/* The operator's word that a volume's doubtful calls are over, or that its suspects are groundless.
 */
#include "routing/ledger/private.h"

enum {
    MAX_UNFENCINGS = 16
};

/* With a shared ledger it waits for a read, lifts, and then waits for a write. */
struct unfencing {
    LIST_ENTRY(unfencing) in_ledger;
    void *user;
    bool dismisses;
    struct router_key subject;
    uint32_t as_made; /* the volume, in the row of its create */
    uint64_t asked_in;
    size_t lifted;
};

static bool is_meant(const struct unfencing *unfencing, struct router_key key)
{
    if (key.kind == ROUTER_CREATE)
        return !unfencing->subject.node && key.node == unfencing->as_made;
    if (key.volume == ANY_ID)
        return key.kind == ROUTER_UNPUBLISH && unfencing->as_made == ANY_ID;
    return key.volume == unfencing->subject.volume && same_node(key.node, unfencing->subject.node);
}

static void lift_all(struct ledger *ledger, struct unfencing *unfencing)
{
    if (unfencing->dismisses) {
        unfencing->lifted = suspects_dismiss(ledger, unfencing->subject);
        return;
    }
    FOREACH_SAFE (run, run, TAILQ_FIRST(&ledger->record->runs), TAILQ_NEXT, in_record) {
        if (run_is_fence(ledger->record, run) && run_is_listed(run) &&
            is_meant(unfencing, row_key(run->row))) {
            fence_lift(ledger, run, ROUTER_PROOF_OPERATOR);
            unfencing->lifted++;
        }
    }
}

static void finish(struct ledger *ledger, struct unfencing *unfencing, const char *problem)
{
    LIST_REMOVE(unfencing, in_ledger);
    ledger->actions.unfenced(ledger->base->context, unfencing->user, unfencing->lifted, problem);
    base_release(ledger->base, unfencing);
}

void unfencings_advance(struct ledger *ledger, bool saved)
{
    FOREACH_SAFE (unfencing, each, LIST_FIRST(&ledger->unfencings), LIST_NEXT, in_ledger) {
        if (ledger->sync.synced <= each->asked_in)
            continue;
        bool written = each->lifted && saved;
        if (!each->lifted)
            lift_all(ledger, each);
        if (written || !each->lifted || !ledger->operation_count)
            finish(ledger, each, NULL);
        else if (ledger->sync.is_older)
            finish(ledger, each, "its format is the last release's");
    }
}

void ledger_fail_unfencings(struct ledger *ledger, const char *problem)
{
    FOREACH_SAFE (unfencing, each, LIST_FIRST(&ledger->unfencings), LIST_NEXT, in_ledger)
        finish(ledger, each, problem);
}

void ledger_unfence(struct ledger *ledger, struct router_bytes volume, struct router_bytes node,
                    bool dismisses, void *user)
{
    struct sync *sync = &ledger->sync;
    size_t waiting = 0;
    struct unfencing *unfencing;
    LIST_FOREACH (unfencing, &ledger->unfencings, in_ledger)
        waiting++;
    unfencing = base_allocate(ledger->base, sizeof *unfencing);
    *unfencing =
        (struct unfencing){.user = user,
                           .dismisses = dismisses,
                           .subject = router_key_of(ROUTER_UNPUBLISH, volume, node),
                           .as_made = bytes_equal(volume, bytes_in("*"))
                                          ? ANY_ID
                                          : router_key_of(ROUTER_DELETE, volume, node).node,
                           .asked_in = sync->started};
    LIST_INSERT_HEAD(&ledger->unfencings, unfencing, in_ledger);
    record_learn_id(ledger->record, volume);
    record_learn_id(ledger->record, node);

    if (!is_in_store(ledger)) {
        lift_all(ledger, unfencing);
        finish(ledger, unfencing, NULL);
    } else if (!sync->started) {
        finish(ledger, unfencing, "its name waits for the plugin's");
    } else if (ledger->base->stopping || waiting == MAX_UNFENCINGS) {
        finish(ledger, unfencing, "this csimux is busy, or stopping");
    } else {
        sync->wants_read = true;
    }
}
