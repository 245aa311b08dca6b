/* The second step. A provider carries on after its driver has let go, so the run stays until the
 * settling time is up; or, if the provider keeps order, until the same call has succeeded since. */
#include "routing/ledger/private.h"

#define CACHE_LIFE (10 * 60 * ROUTER_SECOND)
#define FINISH_GAP ROUTER_SECOND

router_time settles_at(const struct ledger *ledger, const struct run *run)
{
    if (!run->let_go)
        return ROUTER_NEVER;
    return run->notes.settles_from +
           (row_is_of_process(run->row) ? CACHE_LIFE : ledger->base->config.settle_time);
}

/* It may have frozen with work of its own still to do for the call. */
bool settling_is_paused(const struct ledger *ledger, const struct run *run)
{
    if (!run_guards_disk(run) || run->notes.driver_ended || !run->route->is.at.key)
        return false;
    const struct router_replica *replica = pool_next(ledger->pool, NULL);
    while (replica &&
           !(pool_standing(replica)->at.key == run->route->is.at.key && pool_is_silent(replica)))
        replica = pool_next(ledger->pool, replica);
    return replica != NULL;
}

bool settling_advance(struct ledger *ledger, struct run *run, router_time last_time)
{
    router_time now = ledger->base->now;
    if (row_is_of_process(run->row) && caches_may_be_filling(ledger, run))
        run->notes.settles_from = now;
    else if (settling_is_paused(ledger, run) && SAFEGUARD(silence_does_not_count))
        run->notes.settles_from += now - later(last_time, run->notes.settles_from);
    return now >= settles_at(ledger, run);
}

static bool was_let_go_before(const struct run *run, const struct entry *entry)
{
    return run->let_go && run->notes.let_go_in < entry->made_in;
}

/* A create's name makes a second one harmless, whatever the order. */
void settling_note_success(struct ledger *ledger, const struct entry *entry)
{
    bool keeps_order = ledger->base->traits.ordered || entry->run.key.kind == ROUTER_CREATE;
    const struct row *row = entry->run.number ? row_find(ledger->record, entry->run.key) : NULL;
    FOREACH_SAFE (run, run, row ? LIST_FIRST(&row->runs) : NULL, LIST_NEXT, in_row) {
        run->notes.is_outdone = true;
        if (keeps_order &&
            (was_let_go_before(run, entry) ||
             (run->in_doubt && run->notes.entry != entry && !SAFEGUARD(let_go_comes_first))))
            fence_lift(ledger, run, ROUTER_PROOF_SAME_CALL);
    }
}

/* Its process matters while that may be silent, and where a fence spares calls to that process. */
static bool stands_for(const struct ledger *ledger, const struct run *newest, const struct run *run)
{
    bool process_matters =
        ledger->base->traits.whole_node || (run_guards_disk(run) && !run->notes.driver_ended);
    return run->whole_volume <= newest->whole_volume &&
           run->notes.is_relayed == newest->notes.is_relayed &&
           (!process_matters ||
            process_at(&run->route->is.at) == process_at(&newest->route->is.at));
}

/* The newest settles last, so a call that keeps failing does not fill its row. */
void settling_absorb(struct ledger *ledger, struct run *newest, const struct entry *entry)
{
    FOREACH_SAFE (run, run, LIST_FIRST(&newest->row->runs), LIST_NEXT, in_row) {
        if (!was_let_go_before(run, entry) || !stands_for(ledger, newest, run))
            continue;
        if (run->notes.announced &&
            !newest->notes.announced) { /* to the operator, it is one fence */
            newest->notes.announced = true;
            newest->notes.since = run->notes.since;
            run->notes.announced = false;
        }
        fence_note_gone(ledger, run, ROUTER_FENCE_LIFTED, ROUTER_PROOF_ANSWER);
        ledger_apply(ledger, operation_on(run, CLOSE));
    }
}

void settling_put_off_finishing(struct ledger *ledger, struct router_key key, bool for_good)
{
    const struct row *row = row_find(ledger->record, key);
    for (struct run *run = row ? LIST_FIRST(&row->runs) : NULL; run; run = LIST_NEXT(run, in_row))
        run->notes.finish_at =
            later(run->notes.finish_at, for_good && SAFEGUARD(finishing_has_an_end)
                                            ? ROUTER_NEVER
                                            : ledger->base->now + FINISH_GAP);
}

/* A front that is not in the store cannot know that no other has attached the volume since. */
router_time settling_may_finish_at(const struct ledger *ledger, const struct row *row)
{
    const struct base *base = ledger->base;
    if (!base->traits.ordered || (base->config.may_have_peers && !is_in_store(ledger)) ||
        !row_may_be_finished(row) || !SAFEGUARD(finishing))
        return ROUTER_NEVER;
    router_time at = 0;
    const struct run *run;
    LIST_FOREACH (run, &row->runs, in_row)
        at = later(at, run->notes.finish_at);
    return at;
}
