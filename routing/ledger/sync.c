/* When the record is read and written, and what follows from how that went. */
#include "routing/ledger/private.h"

#define IDLE_POLL (5 * ROUTER_SECOND)
#define BUSY_POLL ROUTER_SECOND /* with calls or fences to keep an eye on */
#define FIRST_WATCH (20 * ROUTER_MILLISECOND)
#define LONGEST_WATCH (200 * ROUTER_MILLISECOND)
#define FIRST_BACKOFF (100 * ROUTER_MILLISECOND)
#define LONGEST_BACKOFF ROUTER_SECOND
#define FRESH (5 * ROUTER_MILLISECOND) /* word of the record that is likely to hold still */
/* A write that no call waits for lets the answers go out first, and the next call may share it. */
#define LINGER (2 * ROUTER_MILLISECOND)
#define LONGEST_REST (250 * ROUTER_MILLISECOND)
#define TIME_TO_RENEW (5 * ROUTER_SECOND)
#define SLOW_WRITE ROUTER_SECOND
#define SLOW_WRITE_IS_NEWS (30 * ROUTER_SECOND)
enum {
    WRITES_IN_A_ROW = 4,
    LONGEST_REST_DOUBLING = 3
};

static router_time poll_gap(const struct ledger *ledger)
{
    const struct sync *sync = &ledger->sync;
    if (sync->watching_since != ROUTER_NEVER)
        return earlier(later((sync->ended_at - sync->watching_since) / 2, FIRST_WATCH),
                       LONGEST_WATCH);
    bool busy = ledger->record->tally.runs || !TAILQ_EMPTY(&ledger->passes) ||
                ledger->base->now < sync->closed_until || !SAFEGUARD(quiet_when_idle);
    return busy ? BUSY_POLL : IDLE_POLL;
}

static uint64_t failback_key(const struct ledger *ledger)
{
    bool others_run = ledger->record->tally.others_running && SAFEGUARD(quiet_failback);
    return others_run || ledger->sync.is_older ? 0 : pool_key_to_fail_back_to(ledger->pool);
}

/* An older record is left to the fronts that can read no other, until a call needs it. */
static bool has_changes(const struct ledger *ledger)
{
    const struct sync *sync = &ledger->sync;
    return sync->writes_fail || sync->file_is_behind ||
           (!sync->is_older && ledger->operation_count > ledger->being_written);
}

static bool has_other_news(const struct ledger *ledger)
{
    const struct sync *sync = &ledger->sync;
    return sync->known && !sync->is_older &&
           (!sync->seen.epoch || sync->wants_renewal || sync->has_audited || failback_key(ledger));
}

static bool record_has_name(struct ledger *ledger)
{
    struct router_bytes plugin = pool_plugin(ledger->pool);
    if (ledger->base->config.record_is_named || ledger->sync.started)
        return true;
    if (!plugin.data || pool_plugin_in_question(ledger->pool, ledger->base->now))
        return false;
    pool_pin_plugin(ledger->pool, plugin);
    return true;
}

static router_time due_at(struct ledger *ledger)
{
    const struct sync *sync = &ledger->sync;
    if (sync->doing != IDLE)
        return ROUTER_NEVER;
    if (!is_in_store(ledger))
        return sync->file_is_behind ? sync->rest_until : ROUTER_NEVER;
    if (!record_has_name(ledger))
        return ROUTER_NEVER;
    if (sync->wants_entries || sync->wants_read || has_other_news(ledger))
        return sync->rest_until;
    return later(sync->rest_until, has_changes(ledger) ? sync->changed_at + LINGER
                                                       : sync->ended_at + poll_gap(ledger));
}

static void begin(struct ledger *ledger, int doing)
{
    struct sync *sync = &ledger->sync;
    if (ledger->base->now > sync->rest_until)
        sync->in_a_row = 0;
    sync->doing = doing;
    sync->started++;
    sync->started_at = ledger->base->now;
    sync->wants_read = false;
}

static void begin_reading(struct ledger *ledger)
{
    begin(ledger, READING);
    ledger->sync.view.reads++;
    ledger->actions.read_record(ledger->base->context);
}

static void begin_writing(struct ledger *ledger)
{
    struct sync *sync = &ledger->sync;
    struct heading *heading = &sync->writing;
    begin(ledger, WRITING);
    if (is_in_store(ledger)) {
        assert(sync->known); /* or it would be judged by a record that may be long gone */
        sync->view.writes++;
        if (!heading->epoch)
            heading->epoch = hash_mix(ledger->base->config.life + sync->started) | 1;
        heading->sequence++;
        heading->audits += sync->has_audited;
        heading->follows_loss |= sync->owes_word_of_loss;
        struct route *route;
        LIST_FOREACH (route, &ledger->routes, in_ledger) {
            if (route->is.front == ledger->base->config.life && SAFEGUARD(renewals))
                route->is.renewals = (uint32_t)sync->started;
        }
    }
    struct router_record stored = {.epoch = heading->epoch,
                                   .sequence = heading->sequence,
                                   .active = heading->active,
                                   .audits = heading->audits,
                                   .follows_loss = heading->follows_loss,
                                   .is_awaited = !TAILQ_EMPTY(&ledger->saving),
                                   .is_part = !is_in_store(ledger) && !sync->wants_whole_file};
    ledger->being_written = ledger->operation_count;
    sync->file_is_behind = sync->wants_whole_file = false;
    record_export(ledger->record, &stored);
    ledger_count(ledger);
    ledger->actions.write_record(ledger->base->context, &stored);
    record_export_free(ledger->record, &stored);
    if (!is_in_store(ledger))
        record_forget_marks(ledger->record);
}

void ledger_sync(struct ledger *ledger)
{
    struct sync *sync = &ledger->sync;
    if (due_at(ledger) > ledger->base->now)
        return;
    if (!is_in_store(ledger)) {
        begin_writing(ledger);
        return;
    }
    /* A read costs the store far less than a write that is bound to meet a conflict. */
    bool expects_conflict = sync->others_write && ledger->base->now - sync->ended_at > FRESH &&
                            (sync->wants_entries || sync->view.entries);
    if (!sync->known || expects_conflict ||
        !(sync->wants_entries || has_changes(ledger) || has_other_news(ledger))) {
        begin_reading(ledger);
        return;
    }
    sync->writing = sync->seen;
    uint64_t failback = failback_key(ledger);
    if (failback) {
        sync->writing.active = failback;
        begin_writing(ledger);
        return;
    }
    sync->doing = BOARDING;
    sync->wants_entries = false;
    passes_wake_all(ledger);
}

void ledger_review(struct ledger *ledger)
{
    struct sync *sync = &ledger->sync;
    if (ledger->has_spare_routes && !ledger->restored)
        routes_sweep(ledger);
    if (ledger->base->config.home == ROUTER_IN_MEMORY) {
        record_forget_marks(ledger->record);
        return;
    }
    if (sync->doing == BOARDING) {
        sync->doing = IDLE;
        if (!TAILQ_EMPTY(&ledger->saving) || has_changes(ledger) || has_other_news(ledger))
            begin_writing(ledger);
    }
    timer_set(ledger->base, &sync->next, due_at(ledger));
}

static void on_due(void *ledger, struct timer *timer)
{
    ledger_sync(ledger);
}

static void on_pulse(void *room, struct timer *timer)
{
    struct ledger *ledger = room;
    timer_set(ledger->base, timer, ledger->base->now + PULSE);
}

void sync_start(struct ledger *ledger)
{
    ledger->sync = (struct sync){.next = {.fire = on_due, .room = ledger},
                                 .pulse = {.fire = on_pulse, .room = ledger},
                                 .watching_since = ROUTER_NEVER,
                                 .first_unsaved = 1,
                                 .wants_read = true};
    if (is_in_store(ledger))
        timer_set(ledger->base, &ledger->sync.pulse, 0);
}

static void set_problem(struct ledger *ledger, const char *problem)
{
    struct sync *sync = &ledger->sync;
    if (strncmp(problem, sync->problem, sizeof sync->problem - 1) == 0)
        return;
    if (!*problem != !*sync->problem)
        sync->view.since = ledger->base->now;
    text_copy(sync->problem, sizeof sync->problem, problem);
    ledger->actions.store_changed(ledger->base->context, *problem ? sync->problem : NULL);
}

/* The end of any read or write of the store. */
static void conclude(struct ledger *ledger, router_time rest, bool saved)
{
    struct sync *sync = &ledger->sync;
    struct base *base = ledger->base;
    uint64_t synced_before = sync->synced;
    sync->synced = sync->known ? sync->started : sync->synced;
    sync->doing = IDLE;
    sync->ended_at = base->now;
    sync->rest_until = base->now + rest;
    sync->watching_since = ROUTER_NEVER;
    ledger->being_written = 0;

    router_time send_by = sync->started_at + (SAFEGUARD(send_window) ? 1 : 9) * SEND_WINDOW;
    for (struct entry *entry; (entry = TAILQ_FIRST(&ledger->saving));) {
        entry->send_by = send_by;
        entry_become(ledger, entry, saved && base->now < send_by ? ENTRY_SAVED : ENTRY_VOID);
    }
    struct pass *pass;
    TAILQ_FOREACH (pass, &ledger->passes, in_ledger) {
        if (!pass->is_shared)
            continue;
        stale_note_word(ledger, pass);
        if (pass->waits || pass->enter.is_overtaken || pass->arrived_in >= synced_before ||
            *sync->problem)
            pass_wake(ledger, pass);
    }
    if (!sync->known)
        return;
    const struct tally *tally = &ledger->record->tally;
    sync->view.entries = tally->runs;
    sync->view.known_as_of = sync->started_at;
    fences_time_others(ledger, sync->started_at);
    /* A front keeps its running attempts from expiring by writing now and then. */
    sync->wants_renewal =
        tally->runs > tally->doubts + tally->others_running &&
        base->now - sync->saved_at >= later(base->config.fence_timeout / 3, BUSY_POLL);
    unfencings_advance(ledger, saved);
    proofs_ask_unseen_places(ledger);
    pool_follow(ledger->pool, sync->seen.active, !saved);
}

void ledger_loaded(struct ledger *ledger, const struct router_record *stored)
{
    struct sync *sync = &ledger->sync;
    assert(sync->doing == READING && TAILQ_EMPTY(&ledger->saving));
    if (*sync->problem)
        sync->grace_until = ledger->base->now + TIME_TO_RENEW;
    sync->others_write = sync->seen.epoch && stored && stored->sequence != sync->seen.sequence;
    sync->known = true;
    load_record(ledger, stored ? stored : &(struct router_record){0});
    sync->view.only_writes_fail = sync->writes_fail;
    if (!sync->writes_fail) {
        sync->backoff = 0;
        set_problem(ledger, "");
    }
    conclude(ledger, 0, false);
}

void ledger_saved(struct ledger *ledger)
{
    struct sync *sync = &ledger->sync;
    assert(sync->doing == WRITING);
    sync->saved_at = ledger->base->now;
    router_time took = sync->save_took = sync->saved_at - sync->started_at;
    if (!is_in_store(ledger)) {
        sync->doing = IDLE;
        if (*sync->problem)
            passes_wake_all(ledger);
        set_problem(ledger, "");
        for (struct entry *entry;
             (entry = TAILQ_FIRST(&ledger->saving)) && entry->saved_by <= sync->started;)
            entry_become(ledger, entry, ENTRY_SAVED);
        return;
    }
    for (size_t left = ledger->being_written; left; left--)
        operation_drop(ledger, TAILQ_FIRST(&ledger->operations));
    sync->has_audited &= sync->writing.audits == sync->seen.audits;
    sync->seen = sync->writing;
    sync->owes_word_of_loss = false;
    sync->first_unsaved = ledger->next_number + 1;
    sync->backoff = sync->conflicts_in_a_row = 0;
    sync->is_older = false;
    sync->view.only_writes_fail = sync->writes_fail = took >= SEND_WINDOW && SAFEGUARD(send_window);
    set_problem(ledger,
                sync->writes_fail ? "a write takes 2 s or more, which is too slow to act on" : "");

    /* A front that never paused would win every race, since the others have to read first. */
    bool gives_way = ++sync->in_a_row % WRITES_IN_A_ROW == 0;
    conclude(ledger, gives_way ? earlier(3 * took, LONGEST_REST) : 0, true);
}

void ledger_conflict(struct ledger *ledger)
{
    struct sync *sync = &ledger->sync;
    assert(sync->doing == WRITING);
    sync->view.conflicts++;
    sync->known = sync->writes_fail = false;
    sync->wants_read = true;
    router_time took = earlier(ledger->base->now - sync->started_at, LONGEST_REST);
    router_time longest = took << earlier(sync->conflicts_in_a_row++, LONGEST_REST_DOUBLING);
    conclude(ledger, base_jitter(ledger->base, earlier(longest, LONGEST_REST)), false);
}

/* What it cannot remember, csimux does not send. */
static void fail_file(struct ledger *ledger, const char *reason)
{
    struct sync *sync = &ledger->sync;
    sync->doing = IDLE;
    sync->rest_until = ledger->base->now + LONGEST_BACKOFF;
    ledger_rewrite_file(ledger);
    set_problem(ledger, reason);
    for (struct entry *entry; (entry = TAILQ_FIRST(&ledger->saving));)
        entry_become(ledger, entry, ENTRY_VOID);
}

void ledger_failed(struct ledger *ledger, const char *reason)
{
    struct sync *sync = &ledger->sync;
    assert(sync->doing == READING || sync->doing == WRITING);
    reason = *reason ? reason : "it failed";
    if (!is_in_store(ledger)) {
        fail_file(ledger, reason);
        return;
    }
    sync->view.failures++;
    sync->view.only_writes_fail &= sync->doing == WRITING;
    sync->known = false;
    sync->writes_fail |= sync->doing == WRITING;
    sync->wants_read = true;
    sync->backoff = earlier(later(2 * sync->backoff, FIRST_BACKOFF), LONGEST_BACKOFF);
    set_problem(ledger, reason);
    ledger_fail_unfencings(ledger, sync->problem);
    conclude(ledger, sync->backoff, false);
}

void ledger_await_file(struct ledger *ledger, bool is_awaited)
{
    ledger->sync.awaits_file = is_awaited;
    passes_wake_all(ledger);
}

void ledger_rewrite_file(struct ledger *ledger)
{
    ledger->sync.file_is_behind = ledger->sync.wants_whole_file = !is_in_store(ledger);
}

void ledger_note_audit(struct ledger *ledger)
{
    ledger->sync.has_audited = true;
}

bool ledger_has_told_of_audit(const struct ledger *ledger)
{
    return !ledger->sync.has_audited || ledger->sync.is_older;
}

bool ledger_take_others_audit(struct ledger *ledger)
{
    bool another_audited = ledger->sync.another_audited;
    ledger->sync.another_audited = false;
    ledger->sync.has_audited &= !another_audited;
    return another_audited;
}

struct router_store_view ledger_view(const struct ledger *ledger, router_time now)
{
    const struct sync *sync = &ledger->sync;
    struct router_store_view view = sync->view;
    view.has_failed = *sync->problem;
    view.problem = *sync->problem ? sync->problem : NULL;
    if (is_in_store(ledger) && !sync->synced && !view.problem)
        view.problem =
            sync->started ? "it has not answered yet" : "its name waits for the plugin's";
    router_time took = later(sync->doing == WRITING ? now - sync->started_at : 0,
                             now - sync->saved_at < SLOW_WRITE_IS_NEWS ? sync->save_took : 0);
    view.slow_write = took >= SLOW_WRITE ? took : 0;
    view.is_full = ledger->lacking_room || record_is_short(ledger->record);
    view.is_older = sync->is_older;
    view.runs = ledger->record->tally.runs;
    view.open_rows = ledger->record->tally.open_rows;
    /* The write that won may be an earlier one of this front's, with runs that it has to close. */
    view.unsaved =
        has_changes(ledger) || sync->doing == WRITING || (!sync->known && sync->conflicts_in_a_row);
    return view;
}
