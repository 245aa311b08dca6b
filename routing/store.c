/* When the shared record is read and written, and what follows from how that went. */
#include "routing/internal.h"

#define IDLE_POLL (5 * ROUTER_SECOND)
#define BUSY_POLL ROUTER_SECOND /* with entries or fences to keep an eye on */
#define FIRST_WATCH (20 * ROUTER_MILLISECOND)
#define LONGEST_WATCH (200 * ROUTER_MILLISECOND)
#define FIRST_BACKOFF (100 * ROUTER_MILLISECOND)
#define LONGEST_BACKOFF ROUTER_SECOND
#define FRESH (5 * ROUTER_MILLISECOND) /* word of the record that is likely to hold still */
#define LINGER (2 * ROUTER_MILLISECOND)
#define LONGEST_REST (250 * ROUTER_MILLISECOND)
/* After an outage, the time that other fronts get to renew their entries. */
#define TIME_TO_RENEW (5 * ROUTER_SECOND)
#define PULSE (200 * ROUTER_MILLISECOND)
#define PAUSE (2 * PULSE) /* with no event for this long, the process was not running */
enum {
    WRITES_IN_A_ROW = 4,
    LONGEST_REST_DOUBLING = 3
};

static void on_due(struct router *router, struct timer *timer)
{
    /* The review that ends each event does the rest. */
}

static void on_pulse(struct router *router, struct timer *timer)
{
    timer_set(router, timer, router->now + PULSE);
}

void store_start(struct router *router)
{
    struct store *store = &router->store;
    store->next.fire = on_due;
    store->pulse.fire = on_pulse;
    store->watching_since = ROUTER_NEVER;
    store->wants_read = true;
    if (router->config.home != ROUTER_IN_STORE)
        return;
    store->marks = router_allocate(router, ROUTER_MAX_MARKS * sizeof *store->marks);
    timer_set(router, &store->pulse, 0);
}

void store_free(struct router *router)
{
    struct store *store = &router->store;
    struct struck *next;
    for (struct struck *struck = LIST_FIRST(&store->struck); struck; struck = next) {
        next = LIST_NEXT(struck, in_store);
        router_release(router, struck);
    }
    creates_forget_before(router, UINT64_MAX);
    if (store->marks)
        router_release(router, store->marks);
}

void router_set_clock(struct router *router, router_time now)
{
    bool paused =
        router->config.home == ROUTER_IN_STORE && router->now &&
        (router->actions.was_stopped(router->actions.context) || now - router->now > PAUSE);
    router_time before = router->now;
    router->now = now;
    if (paused)
        stale_note_pause(router, before);
}

struct struck *store_struck(const struct router *router, struct router_id id)
{
    struct struck *struck;
    LIST_FOREACH (struck, &router->store.struck, in_store) {
        if (struck->id.front == id.front && struck->id.number == id.number)
            break;
    }
    return struck;
}

static router_time poll_gap(const struct router *router)
{
    const struct store *store = &router->store;
    if (store->watching_since != ROUTER_NEVER)
        return earlier(later((store->ended_at - store->watching_since) / 2, FIRST_WATCH),
                       LONGEST_WATCH);
    bool busy = !TAILQ_EMPTY(&router->fences) || router->mutations_in_flight ||
                router->now < store->closed_until;
    return busy ? BUSY_POLL : IDLE_POLL;
}

static bool record_has_name(struct router *router)
{
    if (router->config.record_is_named)
        return true;
    if (!router->plugin.data || router_plugin_in_question(router, router->now))
        return false;
    router->plugin_pinned = true;
    return true;
}

/* A write that no call waits for lets the answers go out first, and the next call may share it. */
static bool lingers(struct router *router)
{
    struct store *store = &router->store;
    if (!store->dirty || store->wants_entries || store->wants_read ||
        router->now == store->ended_at)
        return false;
    if (!store->linger_until)
        store->linger_until = router->now + LINGER;
    return router->now < store->linger_until;
}

void store_review(struct router *router)
{
    struct store *store = &router->store;
    if (router->stopping || store->doing != STORE_IDLE || !record_has_name(router))
        return;
    if (router->now < store->rest_until) {
        timer_set(router, &store->next, store->rest_until);
        return;
    }
    if (lingers(router)) {
        timer_set(router, &store->next, store->linger_until);
        return;
    }
    bool wants_write = store->dirty || store->wants_entries;
    /* A read costs the store far less than a write that is bound to meet a conflict. */
    bool expects_conflict = store->others_write && router->now - store->ended_at > FRESH &&
                            (store->wants_entries || store->view.entries);
    bool reads_first = !store->known || expects_conflict;
    if (wants_write && !reads_first && record_write(router)) {
        store->view.writes++;
    } else if (store->wants_read || (wants_write && reads_first) ||
               router->now >= store->ended_at + poll_gap(router)) {
        store->doing = STORE_READING;
        store->started++;
        store->view.reads++;
        router->actions.read_record(router->actions.context);
    } else {
        timer_set(router, &store->next, store->ended_at + poll_gap(router));
        return;
    }
    if (router->now > store->rest_until)
        store->in_a_row = 0;
    store->started_at = router->now;
    store->linger_until = 0;
    store->wants_read = false;
}

static void set_problem(struct router *router, const char *problem)
{
    struct store *store = &router->store;
    if (strncmp(problem, store->problem, sizeof store->problem - 1) == 0)
        return;
    if (!*problem != !*store->problem)
        store->view.since = router->now;
    text_copy(store->problem, sizeof store->problem, problem);
    router->actions.store_changed(router->actions.context, *problem ? store->problem : NULL);
}

/* A front keeps its running attempts from expiring by changing their entries now and then. */
static void renew_if_due(struct router *router)
{
    struct store *store = &router->store;
    if (router->now - store->renewed_at < later(router->config.fence_timeout / 3, BUSY_POLL))
        return;
    store->renewed_at = router->now;
    store->renewals++;
    const struct call *call;
    TAILQ_FOREACH (call, &router->calls, in_router)
        store->dirty |= call->attempt && call->attempt->entry.in_record;
}

static void conclude(struct router *router, router_time rest, bool saved)
{
    struct store *store = &router->store;
    store->doing = STORE_IDLE;
    store->ended_at = router->now;
    store->rest_until = router->now + rest;
    store->watching_since = ROUTER_NEVER;
    admission_conclude(router, saved);
    if (store->known) {
        renew_if_due(router);
        unfencings_advance(router, saved);
        proofs_ask_unseen_places(router);
        choice_review_active(router);
    }
    router_settle(router);
}

void router_record_loaded(struct router *router, router_time now,
                          const struct router_record *record)
{
    router_set_clock(router, now);
    struct store *store = &router->store;
    struct fence *fence;
    TAILQ_FOREACH (fence, &router->fences, in_router) {
        if (*store->problem && fence->origin == OTHER_FRONT)
            fence->expires = later(fence->expires, now + TIME_TO_RENEW);
    }
    store->others_write = store->epoch && record && record->sequence != store->sequence;
    store->known = true;
    store->synced = store->started;
    record_take(router, record ? record : &(struct router_record){0});
    if (!store->dirty)
        store->agreed = store->synced;
    store->dirty |= store->writes_fail; /* only a write can show that they work again */
    if (!store->writes_fail) {
        store->backoff = 0;
        set_problem(router, "");
    }
    conclude(router, 0, false);
}

void router_record_saved(struct router *router, router_time now)
{
    router_set_clock(router, now);
    struct store *store = &router->store;
    store->agreed = store->synced = store->started;
    store->backoff = 0;
    store->conflicts_in_a_row = 0;
    record_note_saved(router);
    router_time took = now - store->started_at;
    store->writes_fail = false;
    set_problem(router,
                took < SEND_WINDOW ? "" : "a write takes 2 s or more, which is too slow to act on");

    /* A front that never paused would win every race, since the others have to read first. */
    bool gives_way = ++store->in_a_row % WRITES_IN_A_ROW == 0;
    conclude(router, gives_way ? earlier(3 * took, LONGEST_REST) : 0, true);
}

void router_record_conflict(struct router *router, router_time now)
{
    router_set_clock(router, now);
    struct store *store = &router->store;
    store->view.conflicts++;
    store->known = store->writes_fail = false;
    store->wants_read = true;
    router_time took = earlier(now - store->started_at, LONGEST_REST),
                longest =
                    earlier(took << earlier(store->conflicts_in_a_row++, LONGEST_REST_DOUBLING),
                            LONGEST_REST);
    conclude(router, (router_time)(hash_mix(++router->random) % (uint64_t)(longest + 1)), false);
}

void router_record_failed(struct router *router, router_time now, const char *reason)
{
    router_set_clock(router, now);
    struct store *store = &router->store;
    store->view.failures++;
    store->known = false;
    store->writes_fail |= store->doing == STORE_WRITING;
    store->wants_read = true;
    store->backoff = earlier(later(2 * store->backoff, FIRST_BACKOFF), LONGEST_BACKOFF);
    set_problem(router, *reason ? reason : "it failed");
    unfencings_fail(router, store->problem);
    conclude(router, store->backoff, false);
}

struct router_store_view router_store_view(const struct router *router)
{
    const struct store *store = &router->store;
    struct router_store_view view = store->view;
    view.problem = *store->problem ? store->problem : NULL;
    if (!store->synced && !view.problem)
        view.problem =
            store->started ? "it has not answered yet" : "its name waits for the plugin's";
    view.unsaved = store->dirty || store->doing == STORE_WRITING;
    return view;
}
