/* All that the ledger holds, and what its files call in one another. */
#ifndef ROUTING_LEDGER_PRIVATE_H
#define ROUTING_LEDGER_PRIVATE_H

#include "routing/ledger/ledger.h"
#include "routing/ledger/record.h"

/* An entry allows its attempt to be written for this long after the write that made it began. So a
 * front that has seen the run for longer knows that the attempt is out, or never will be. */
#define SEND_WINDOW (2 * ROUTER_SECOND)
#define PULSE (200 * ROUTER_MILLISECOND) /* so that a longer gap in time shows a pause */

enum {
    SHELVES = 1024
};

struct pass {
    TAILQ_ENTRY(pass) in_ledger, in_woken;
    LIST_ENTRY(pass) on_shelf;
    void *user;
    struct operation enter; /* but for its route and number */
    struct router_bytes volume, node;
    router_time arrived, looks_since; /* for its entry */
    uint64_t arrived_in;              /* the last read or write to start before that */
    bool is_shared;
    bool placed;           /* what other fronts enter from now on comes after it */
    bool met_its_like;     /* the same call was running when it arrived */
    bool follows_its_like; /* on the word of the front that relayed it */
    bool has_rival, was_fenced, waits, lacks_room, woken;
};

struct entry {
    TAILQ_ENTRY(entry) in_saving, in_news;
    void *user;
    struct router_replica *replica;
    struct operation run; /* as it entered */
    enum entry_state state;
    uint64_t made_in;  /* on the count of `next_id` */
    uint64_t saved_by; /* the write that it waits for */
    uint64_t channel;  /* 0 until it is written */
    router_time send_by;
    router_time broken_at;      /* ROUTER_NEVER while an answer can come */
    bool follows_its_like;      /* which had yet to settle when it was made */
    uint32_t follows_attach_to; /* likewise: that attach's node, or 0 */
    bool lapsed, has_ended, has_news;
};

/* This front's side of the file or the store. Reads and writes are numbered together, from 1. */
struct sync {
    enum {
        IDLE,
        BOARDING, /* a write begins as this event ends, and calls may enter */
        READING,
        WRITING
    } doing;
    uint64_t started, synced; /* the last to start, and to succeed */
    router_time started_at, ended_at, rest_until, backoff;
    router_time changed_at; /* when the oldest change was made that no write has had */
    router_time saved_at, save_took;
    unsigned in_a_row, conflicts_in_a_row;
    bool known;        /* the record; if not, it has to be read before it is written */
    bool others_write; /* as the last read showed */
    bool writes_fail;  /* and only a write can show that they work again */
    struct timer next, pulse;

    struct heading {
        uint64_t epoch, sequence, active, audits;
        bool follows_loss;
    } seen, writing;
    bool is_older;
    bool owes_word_of_loss;   /* in the heading */
    bool expects_record;      /* an earlier life had seen one */
    uint64_t lost_epoch;      /* that was rolled back, and must not be written again */
    uint64_t read_before;     /* the sequence that the last read went on from */
    uint64_t first_unsaved;   /* a write with attempts from this number on may yet land */
    router_time closed_until; /* to new entries, while a lost record is rebuilt */
    router_time grace_until;  /* for other fronts to renew their runs, after an outage */

    bool wants_entries, wants_read, wants_renewal, has_audited, another_audited;
    bool has_missed_rows;        /* that came and went before the last read */
    router_time watching_since;  /* for another front's change; ROUTER_NEVER if no call is */
    router_time just_woke_until; /* after a pause, with the record as it was known before that */
    struct heading before_pause;

    bool awaits_file, file_is_behind, wants_whole_file;
    char problem[ROUTER_REASON_SIZE];
    struct router_store_view view;
};

struct ledger {
    struct base *base;
    struct pool *pool;
    struct router_ledger_actions actions;

    struct record *record;              /* as last read, with `operations` applied */
    TAILQ_HEAD(, operation) operations; /* that the store is not known to have */
    size_t operation_count, being_written;
    struct record *restored; /* from the file, so far */
    struct routes routes;
    struct route *lister; /* this front's, to no replica */
    bool has_spare_routes;
    struct sync sync;

    TAILQ_HEAD(, pass) passes, woken;
    LIST_HEAD(, pass) shelves[SHELVES]; /* the same, by volume */
    size_t lacking_room;
    TAILQ_HEAD(, entry) saving, news;
    uint64_t next_number;
    uint64_t seat; /* or 0 */
    router_time seated_at;

    struct timer search;
    router_time searched_at;
    LIST_HEAD(, unfencing) unfencings;
    uint64_t exporter_life;
    bool has_forgotten; /* an attempt that it relayed, and that may still be running */
    struct bar *bars;
};

static inline bool is_in_store(const struct ledger *ledger)
{
    return ledger->base->config.home == ROUTER_IN_STORE;
}

static inline uint64_t shelf_mark(struct router_key key)
{
    return key.kind == ROUTER_DELETE ? key.node : key.volume;
}

static inline bool is_predecessors(const struct ledger *ledger, const struct route *route)
{
    return ledger->seat && route->is.seat == ledger->seat &&
           route->is.front != ledger->base->config.life;
}

static inline bool may_vouch_for(const struct standing *exporter, const struct route *route)
{
    const struct router_location *at = &route->is.at;
    return at->exporter &&
           (at->exporter == exporter->at.exporter || (at->seat && at->seat == exporter->at.seat));
}

/* routes.c */
struct route *route_of_this_front(struct ledger *ledger, const char *replica,
                                  const struct router_location *at);
struct route *route_to(struct ledger *ledger, const struct router_replica *replica);
void routes_sweep(struct ledger *ledger);

/* changes.c: every change to the record goes through `ledger_apply`. */
bool ledger_apply(struct ledger *ledger, struct operation operation);
struct operation operation_on(const struct run *run, int does);
struct operation operation_to_list(const struct suspect *suspect);
void operation_list(struct ledger *ledger, struct operation operation); /* for the next write */
void operation_drop(struct ledger *ledger, struct operation *operation);
void ledger_count(struct ledger *ledger);
void pass_wake(struct ledger *ledger, struct pass *pass);
void passes_wake_all(struct ledger *ledger); /* that wait */
void passes_wake_at(struct ledger *ledger, const struct row *row);
void entry_become(struct ledger *ledger, struct entry *entry, enum entry_state state);

/* fences.c */
struct router_fence_view fence_view(const struct ledger *ledger, const struct run *run);
router_time fence_times_out(const struct ledger *ledger, const struct run *run);
router_time streamless_since(const struct ledger *ledger, const struct run *run); /* or NEVER */
void fence_announce(struct ledger *ledger, struct run *run);
void fence_note_held_up(struct ledger *ledger, struct run *run);
void fence_release_entry(struct ledger *ledger, const struct run *run);
/* What follows from a run's leaving the record, or being let go, but for that change itself. */
void fence_note_gone(struct ledger *ledger, struct run *run, enum router_fence_change change,
                     enum router_proof proof);
void fence_note_let_go(struct ledger *ledger, struct run *run, enum router_proof proof);
/* Each may take the run out of the record. If its entry has ended, the first may take older ones.
 */
void fence_let_go(struct ledger *ledger, struct run *run, enum router_proof proof);
void fence_lift(struct ledger *ledger, struct run *run, enum router_proof proof);
void fence_expire(struct ledger *ledger, struct run *run);
void fences_time_others(struct ledger *ledger, router_time as_of);

/* suspects.c */
void suspects_note_success(struct ledger *ledger, const struct operation *success,
                           uint32_t follows_attach_to);
void suspects_note_settled(struct ledger *ledger, const struct row *row, const struct run *run);
size_t suspects_dismiss(struct ledger *ledger, struct router_key subject); /* says how many */
void suspects_announce(struct ledger *ledger);

/* proofs.c */
void proofs_start(struct ledger *ledger);
void proofs_seek(struct ledger *ledger); /* soon, and then for as long as there are fences */
void proofs_ask_unseen_places(struct ledger *ledger);

/* settling.c */
router_time settles_at(const struct ledger *ledger, const struct run *run); /* or NEVER */
bool settling_is_paused(const struct ledger *ledger, const struct run *run);
/* Counts the time since the last search. Returns whether the run has settled. */
bool settling_advance(struct ledger *ledger, struct run *run, router_time last_time);
void settling_note_success(struct ledger *ledger, const struct entry *entry);
void settling_absorb(struct ledger *ledger, struct run *newest, const struct entry *entry);
router_time settling_may_finish_at(const struct ledger *ledger, const struct row *row);
void settling_put_off_finishing(struct ledger *ledger, struct router_key key, bool for_good);

/* caches.c */
void caches_note_entry(struct ledger *ledger, uint64_t process);
bool caches_may_be_filling(const struct ledger *ledger, const struct run *wait);

/* stale.c */
void stale_note_arrival(struct ledger *ledger, struct pass *pass);
/* For a record that has just been read, but whose sequence is not yet in `seen`. */
void stale_review(struct ledger *ledger, bool replaced);
void stale_note_word(struct ledger *ledger, struct pass *pass); /* at the end of a read or write */

/* passes.c */
struct operation pass_operation(const struct ledger *ledger, const struct pass *pass,
                                struct route *route);

/* load.c */
void load_record(struct ledger *ledger, const struct router_record *stored);

/* vouching.c */
void ledger_begin_new_life(struct ledger *ledger); /* so that no ticket so far is taken */

/* unfence.c */
void unfencings_advance(struct ledger *ledger, bool saved);

/* sync.c */
void sync_start(struct ledger *ledger);

#endif
