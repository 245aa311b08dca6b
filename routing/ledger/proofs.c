/* The first step: the search for proof that a driver has let go of an attempt. */
#include "routing/ledger/private.h"

#define SEARCH_INTERVAL (500 * ROUTER_MILLISECOND)
#define SEARCH_GAP (100 * ROUTER_MILLISECOND) /* at least, between two that are asked for */
#define SEARCH_GAP_FOR_A_RUN 10               /* and between any two */
#define PLACE_INTERVAL ROUTER_SECOND
#define UNSEEN_PLACE_INTERVAL (30 * ROUTER_SECOND)
/* Another front's run is nearly always a call that is about to end as usual. A question would only
 * get it refused, if it is still on its way. */
#define LEAVE_ALONE (500 * ROUTER_MILLISECOND)

static bool is_worth_asking(const struct ledger *ledger, const struct run *run)
{
    /* That a create is over says nothing of its id, which only its front can write. */
    bool may_name_others = !row_is_listed(run->row) && run->row->run_count > 1;
    return run->in_doubt ? !run->let_go
                         : !run_is_own(ledger->record, run) && !may_name_others &&
                               ledger->base->now - run->notes.since >= LEAVE_ALONE;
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
        if (!may_vouch_for(exporter, run->route) || run->notes.asked ||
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
            run->notes.asked = run->notes.asked && !may_vouch_for(exporter, run->route);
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

static void let_go_on_route(struct ledger *ledger, const struct route *route,
                            enum router_proof proof)
{
    FOREACH_SAFE (run, run, TAILQ_FIRST(&ledger->record->runs), TAILQ_NEXT, in_record) {
        if (run->route == route && run_is_fence(ledger->record, run))
            fence_let_go(ledger, run, proof);
    }
}

/* A pod starts a container again only once the last has ended. */
static bool has_been_replaced(const struct ledger *ledger, const struct router_route *route)
{
    for (const struct router_replica *replica = NULL;
         route->at.key && route->at.place[0] && (replica = pool_next(ledger->pool, replica));) {
        const struct standing *now = pool_standing(replica);
        if (pool_is_local(replica) && now->at.key && now->at.key != route->at.key &&
            !now->at.exporter && strcmp(now->name, route->replica) == 0 &&
            strcmp(now->at.place, route->at.place) == 0)
            return true;
    }
    return false;
}

static bool process_has_ended(const struct ledger *ledger, const struct route *route)
{
    const struct router_route *is = &route->is;
    bool was_here = is_predecessors(ledger, route);
    enum router_place word =
        is->at.process[0]
            ? ledger->actions.look_for_process(ledger->base->context, is->at.process, was_here)
            : ROUTER_PLACE_UNKNOWN;
    return word == ROUTER_PLACE_ENDED || (word == ROUTER_PLACE_UNKNOWN && was_here &&
                                          !is->at.exporter && has_been_replaced(ledger, is));
}

/* A driver may never hear that a network has lost its connection. It then stops at the deadline,
 * which it counts from when it read the request. Only the life that sent that knows it. */
static bool is_past_deadline(struct ledger *ledger, struct run *run,
                             const struct router_replica *replica)
{
    router_time *deadline = &run->notes.deadline;
    if (!*deadline && run->notes.time_given && run->notes.time_given != ROUTER_NEVER)
        *deadline = ledger->base->now + run->notes.time_given;
    return *deadline && pool_was_awake_after(replica, 0, *deadline);
}

/* With no stream, a driver that runs has been told to stop. Another front's stream may be open. */
static void watch_driver(struct ledger *ledger, struct run *run)
{
    const struct router_location *at = &run->route->is.at;
    const struct entry *entry = run->notes.entry;
    if (entry && !pool_has_channel(entry->replica, entry->channel))
        entry = NULL;
    router_time since = streamless_since(ledger, run);
    if (at->exporter || since == ROUTER_NEVER)
        return;
    for (struct router_replica *replica = NULL; (replica = pool_next(ledger->pool, replica));) {
        const struct standing *standing = pool_standing(replica);
        if (entry ? replica != entry->replica : !at->key || standing->at.key != at->key)
            continue;
        bool is_cut_off = !entry && !at->process[0] && !pool_is_local(replica);
        if (is_cut_off && standing->refused_at >= since) {
            fence_let_go(ledger, run, ROUTER_PROOF_ENDED);
            return;
        }
        if (!pool_was_awake_after(replica, entry ? entry->channel : 0, since) &&
            SAFEGUARD(must_be_seen_awake)) {
            pool_hurry(ledger->pool, replica);
        } else if (!is_cut_off || is_past_deadline(ledger, run, replica)) {
            fence_let_go(ledger, run, ROUTER_PROOF_AWAKE);
            return;
        }
    }
}

/* Returns when it is next due to leave by itself. */
static router_time review(struct ledger *ledger, struct run *run, router_time last_time)
{
    router_time now = ledger->base->now;
    /* In the store, it takes a fresh read to show that nobody has renewed another front's. */
    bool is_timed_here = run->in_doubt && (!is_in_store(ledger) || run_is_own(ledger->record, run));
    router_time times_out = is_timed_here ? fence_times_out(ledger, run) : ROUTER_NEVER;
    if (run->let_go && settling_advance(ledger, run, last_time)) {
        fence_lift(ledger, run, ROUTER_PROOF_SETTLED);
        return ROUTER_NEVER;
    }
    if (now >= times_out) {
        fence_expire(ledger, run);
        return ROUTER_NEVER;
    }
    router_time due = earlier(times_out, settles_at(ledger, run));
    if (run->let_go ? settling_is_paused(ledger, run) : is_worth_asking(ledger, run))
        ask_place(ledger, run->route, PLACE_INTERVAL);
    if (run->notes.has_held_up)
        fence_note_held_up(ledger, run);
    if (!run->let_go && run_is_fence(ledger->record, run))
        watch_driver(ledger, run);
    return due;
}

static void search(void *room, struct timer *timer)
{
    struct ledger *ledger = room;
    struct base *base = ledger->base;
    router_time last_time = ledger->searched_at, next = base->now + SEARCH_INTERVAL;
    ledger->searched_at = base->now;
    proofs_ask_unseen_places(ledger);
    const struct route *route;
    LIST_FOREACH (route, &ledger->routes, in_ledger) {
        /* A connection of our own says more than the process that happened to listen. */
        if (route->runs && route->is.front != base->config.life && process_has_ended(ledger, route))
            let_go_on_route(ledger, route, ROUTER_PROOF_ENDED);
    }
    FOREACH_SAFE (run, run, TAILQ_FIRST(&ledger->record->runs), TAILQ_NEXT, in_record)
        next = earlier(next, review(ledger, run, last_time));
    for (const struct router_replica *replica = NULL;
         (replica = pool_next(ledger->pool, replica));) {
        if (pool_standing(replica)->at.exporter && pool_is_connected(replica))
            ask_exporter(ledger, pool_standing(replica));
    }
    const struct tally *tally = &ledger->record->tally;
    if (tally->doubts || tally->others_running)
        timer_set(base, timer,
                  later(next, base->now + (router_time)tally->runs * SEARCH_GAP_FOR_A_RUN));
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
    if (!run || !run_is_fence(ledger->record, run) || run->let_go)
        return;
    if (question->has_settled)
        fence_lift(ledger, run, ROUTER_PROOF_EXPORTER);
    else
        fence_let_go(ledger, run, ROUTER_PROOF_EXPORTER);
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
            let_go_on_route(ledger, route, ROUTER_PROOF_PLACE);
        route->is.place_seen |= answer == ROUTER_PLACE_PRESENT || answer == ROUTER_PLACE_ENDED;
        route->asking = false;
        route->answered_at = ledger->base->now;
    }
}
