/* The search for proof that a fenced attempt is over. */
#include "routing/ledger/private.h"

#define SEARCH_INTERVAL (500 * ROUTER_MILLISECOND)
#define SEARCH_GAP (100 * ROUTER_MILLISECOND) /* at least, between two searches */
#define PLACE_INTERVAL ROUTER_SECOND
#define UNSEEN_PLACE_INTERVAL (30 * ROUTER_SECOND)
/* Another front's run is nearly always a call that is about to end as usual. A question would only
 * get it refused, if it is still on its way. */
#define LEAVE_ALONE (500 * ROUTER_MILLISECOND)
/* A request that has just been written still has to reach the driver's lock. */
#define TIME_IN_TRANSIT (250 * ROUTER_MILLISECOND)

static bool is_worth_asking(const struct ledger *ledger, const struct run *run)
{
    /* That a create is over says nothing of its id, which only its front can write. */
    bool may_name_others = !row_is_listed(run->row) && run->row->run_count > 1;
    return run->in_doubt || (!run_is_own(ledger->record, run) && !may_name_others &&
                             ledger->base->now - run->notes.since >= LEAVE_ALONE);
}

static struct router_question question_about(const struct run *run)
{
    const struct row *row = run->row;
    const struct name *node = row->kind == ROUTER_CREATE ? NULL : row->node;
    struct router_question question = {.id = run_id(run), .key = row_key(row)};
    if (row->volume->is_known && (!node || node->is_known)) {
        question.volume = row->volume->id;
        question.node = node ? node->id : question.node;
    }
    return question;
}

/* With more fences than one message holds, each gets its turn. */
static void ask_exporter(struct ledger *ledger, const struct standing *exporter)
{
    struct router_question *questions = NULL;
    size_t count = 0, size = 0;
    struct run *run = TAILQ_FIRST(&ledger->record->runs);
    for (; run && count < ROUTER_MAX_QUESTIONS && size < ROUTER_QUESTIONS_SIZE;
         run = TAILQ_NEXT(run, in_record)) {
        if (run->route->is.at.exporter != exporter->at.exporter || run->notes.asked ||
            !is_worth_asking(ledger, run))
            continue;
        if (!questions)
            questions = base_allocate(ledger->base, ROUTER_MAX_QUESTIONS * sizeof *questions);
        struct router_question question = questions[count++] = question_about(run);
        size += router_id_cost(question.volume) + router_id_cost(question.node);
        run->notes.asked = true;
    }
    if (!run) {
        TAILQ_FOREACH (run, &ledger->record->runs, in_record)
            run->notes.asked &= run->route->is.at.exporter != exporter->at.exporter;
    }
    if (count)
        ledger->actions.ask_exporter(ledger->base->context, exporter->user, exporter->at.exporter,
                                     questions, count);
    base_release(ledger->base, questions);
}

static void ask_place(struct ledger *ledger, struct route *route, router_time interval)
{
    if (!is_in_store(ledger) || !route->is.at.place[0] || route->asking ||
        (route->answered_at && ledger->base->now < route->answered_at + interval))
        return;
    struct route *each;
    LIST_FOREACH (each, &ledger->routes, in_ledger)
        each->asking |= strcmp(each->is.at.place, route->is.at.place) == 0;
    ledger->actions.ask_place(ledger->base->context, route->is.at.place);
}

/* A pod that is gone proves something only if it was seen before. */
void proofs_ask_unseen_places(struct ledger *ledger)
{
    for (const struct router_replica *replica = NULL;
         (replica = pool_next(ledger->pool, replica));) {
        struct route *route =
            pool_standing(replica)->at.place[0] ? route_to(ledger, replica) : NULL;
        if (route && !route->is.place_seen)
            ask_place(ledger, route, UNSEEN_PLACE_INTERVAL);
    }
}

static void lift_on_route(struct ledger *ledger, const struct route *route, enum router_proof proof)
{
    FOREACH_SAFE (run, run, TAILQ_FIRST(&ledger->record->runs), TAILQ_NEXT, in_record) {
        if (run->route == route && run_is_fence(ledger->record, run))
            fence_lift(ledger, run, proof);
    }
}

static void search(void *room, struct timer *timer)
{
    struct ledger *ledger = room;
    struct base *base = ledger->base;
    ledger->searched_at = base->now;
    if (!is_in_store(ledger)) /* where it takes a fresh read to show that nobody renewed them */
        fences_expire_others(ledger, base->now);
    proofs_ask_unseen_places(ledger);
    const struct route *route;
    LIST_FOREACH (route, &ledger->routes, in_ledger) {
        /* A connection of our own says more than the process that happened to listen. */
        if (route->runs && route->is.front != base->config.life && route->is.at.process[0] &&
            ledger->actions.has_ended(base->context, route->is.at.process))
            lift_on_route(ledger, route, ROUTER_PROOF_ENDED);
    }
    FOREACH_SAFE (run, run, TAILQ_FIRST(&ledger->record->runs), TAILQ_NEXT, in_record) {
        if (run->notes.same_call_succeeded)
            fence_lift(ledger, run, ROUTER_PROOF_SAME_CALL);
        else if (is_worth_asking(ledger, run))
            ask_place(ledger, run->route, PLACE_INTERVAL);
    }
    for (const struct router_replica *replica = NULL;
         (replica = pool_next(ledger->pool, replica));) {
        if (pool_standing(replica)->at.exporter && pool_is_connected(replica))
            ask_exporter(ledger, pool_standing(replica));
    }
    if (ledger->record->tally.doubts || ledger->record->tally.others_running)
        timer_set(base, timer, base->now + SEARCH_INTERVAL);
}

void proofs_start(struct ledger *ledger)
{
    ledger->search = (struct timer){.fire = search, .room = ledger};
    ledger->searched_at = INT64_MIN / 2;
}

void proofs_seek(struct ledger *ledger)
{
    if (!ledger->base->stopping)
        timer_set(ledger->base, &ledger->search,
                  later(ledger->base->now, ledger->searched_at + SEARCH_GAP));
}

void ledger_vouched(struct ledger *ledger, const struct router_question *question)
{
    struct run *run = run_find(row_find(ledger->record, question->key), question->id);
    if (run && run_is_fence(ledger->record, run))
        fence_lift(ledger, run, ROUTER_PROOF_EXPORTER);
}

void ledger_place_answered(struct ledger *ledger, const char *place, enum router_place answer)
{
    struct route *route;
    LIST_FOREACH (route, &ledger->routes, in_ledger) {
        if (strcmp(route->is.at.place, place) != 0)
            continue;
        bool has_ended =
            answer == ROUTER_PLACE_ENDED || (answer == ROUTER_PLACE_GONE && route->is.place_seen);
        if (has_ended && SAFEGUARD(place_is_proof))
            lift_on_route(ledger, route, ROUTER_PROOF_PLACE);
        route->is.place_seen |= answer == ROUTER_PLACE_PRESENT || answer == ROUTER_PLACE_ENDED;
        route->asking = false;
        route->answered_at = ledger->base->now;
    }
}

router_time proof_possible_from(const struct ledger *ledger, const struct run *run)
{
    if (run->notes.entry)
        return later(run->notes.doubted_at, run->notes.entry->broken_at);
    /* Another front may yet send it. The file's last writer is dead. */
    return run->notes.since + (is_in_store(ledger) ? SEND_WINDOW + TIME_IN_TRANSIT : 0);
}

/* Drivers lock per volume, so the older call had ended, or will find its work done, by the time
 * that this one succeeded in the same process. */
void proofs_note_success(struct ledger *ledger, const struct entry *entry)
{
    const struct router_location *at = &entry->run.route->is.at;
    const struct row *row = at->key ? row_find(ledger->record, entry->run.key) : NULL;
    FOREACH_SAFE (run, run, row ? LIST_FIRST(&row->runs) : NULL, LIST_NEXT, in_row) {
        const struct router_location *older = &run->route->is.at;
        if (run->notes.entry == entry || !run_is_fence(ledger->record, run) ||
            older->key != at->key || entry->written_at < proof_possible_from(ledger, run))
            continue;
        if (!older->exporter && !at->exporter) {
            fence_lift(ledger, run, ROUTER_PROOF_SAME_CALL);
        } else if (at->exporter && at->exporter != older->exporter) {
            run->notes.succeeded_through = at->exporter;
            pool_hurry(ledger->pool, entry->replica);
        } else { /* while its exporter lives, the older call may still be waiting there */
            run->notes.repeated = true;
            proofs_seek(ledger);
        }
    }
}

/* An exporter may have passed to its replica's successor before it forwarded a call, and the answer
 * does not show that. It never goes back, so its next word settles where the call ran. */
void ledger_located(struct ledger *ledger, const struct router_location *at, bool is_news)
{
    const struct tally *tally = &ledger->record->tally;
    bool may_prove = at->exporter && (tally->doubts || tally->others_running);
    struct run *run = may_prove ? TAILQ_FIRST(&ledger->record->runs) : NULL;
    for (; run; run = TAILQ_NEXT(run, in_record)) {
        if (run->notes.succeeded_through == at->exporter && run->route->is.at.key == at->key)
            run->notes.same_call_succeeded = is_news = true;
    }
    if (is_news)
        proofs_seek(ledger);
}
