/* What the audit's files hold, and call in one another. */
#ifndef ROUTING_REPAIR_PRIVATE_H
#define ROUTING_REPAIR_PRIVATE_H

#include "routing/repair/audit.h"

enum {
    MAX_REPAIRS = 1024, /* of csimux's own, of which audits may begin half */
    MAX_LEADS = 16,     /* that are followed at once, for one volume */
};

struct finding {
    UT_hash_handle hh;
    struct audit_finding is; /* listed once `audits` is not 0 */
    uint64_t seen_in;        /* the last pass to find it */
    bool confirmed;          /* by a second pass */
    unsigned failures;       /* of its repairs */
    unsigned rests_until;    /* on the count of `is.audits` */
    uint8_t key[];           /* its kind, its volume's size, and both ids */
};

/* What a repair can wait to be told. Those that wait for the same share one reading. */
enum need {
    NEEDS_NOTHING,
    NEEDS_A_LOOK, /* at what this front knows already */
    NEEDS_CLAIMS,
    NEEDS_NODES, /* to look for one in a refusal */
    NEEDS_PLACE, /* the driver's word on where the volume is */
    NEEDS_CHECK, /* the same, after the detach */
    NEEDS
};

/* One way through: enter, read the claims, detach. */
struct repair {
    TAILQ_ENTRY(repair) in_audit;
    bool is_vetting; /* the detach, or delete, is a client's */
    enum need need;
    uint64_t question; /* of the reading that began after it had that need; else 0 */
    router_time began, wanted_until, not_before;
    bool is_paid_for;       /* from the ration of detaches */
    bool driver_has_failed; /* to say where the volume is */
    struct holder publish, detach;
    int refusal_code;
    struct router_bytes refusal; /* owned, as are the view's bytes */
    struct audit_repair_view view;
};

/* A question, and when it was asked. */
struct reading {
    uint64_t question; /* or 0 */
    router_time began;
    const struct cluster *cluster; /* if that was the answer, and is kept */
};

/* Lets a burst of things happen, and then one in each gap. */
struct pace {
    router_time spent_until;
};

struct audit {
    struct base *base;
    const struct pool *pool;
    struct ledger *ledger;
    struct calls *calls;
    struct audit_config config;
    struct audit_actions actions;
    struct audit_view view;
    char problem[ROUTER_REASON_SIZE];

    /* schedule.c */
    struct timer next;
    router_time fleet_due, owed_at, bid_until; /* the last is 0 unless it asks for the turn */
    router_time attaches_settle_at, node_lost_at;
    uint64_t attaches_given_up; /* the count, as last looked at */
    bool has_yet_to_tell;       /* of the last audit */
    bool is_for_fleet;          /* the audit under way, or else the last */

    struct bypass {
        router_time watched_from;
        router_time since, noticed_at; /* an attach between these took no call that is known of */
        router_time until;
    } bypass;

    struct reading pass;  /* of the audit under way */
    struct reading whole; /* the last whole cluster */
    bool asked_again;
    bool *candidates; /* through a second pass: which of that one's volumes it judges */
    char driver_problem[ROUTER_REASON_SIZE]; /* in either pass; empty if there was none */
    struct finding *findings;
    size_t left_out[AUDIT_KINDS];

    TAILQ_HEAD(, repair) repairs;
    size_t own_repairs;
    struct timer pulse;
    struct reading readings[NEEDS], nodes;
    router_time nodes_due; /* they are not read again before then */
    bool needs_have_changed;
    struct listing *listing; /* the driver's last, if refusals are to be followed up; or NULL */
    struct pace detaches, fruitless_listings, checks;
};

static inline bool pace_allows(const struct audit *audit, struct pace pace, int burst,
                               router_time gap)
{
    return pace.spent_until - audit->base->now <= (burst - 1) * gap;
}

static inline void pace_spend(const struct audit *audit, struct pace *pace, router_time gap)
{
    pace->spent_until = later(pace->spent_until, audit->base->now) + gap;
}

/* Between two readings that are dear, and that nobody has asked for. */
static inline router_time reading_gap(const struct audit *audit)
{
    return earlier(audit->config.interval, 60 * ROUTER_SECOND);
}

static inline void reading_forget(struct audit *audit, struct reading *reading)
{
    if (reading->question)
        audit->actions.forget_cluster(audit->base->context, reading->question);
    *reading = (struct reading){0};
}

static inline void repair_need(struct audit *audit, struct repair *repair, enum need need)
{
    repair->need = need;
    repair->question = 0;
    audit->needs_have_changed = true;
}

/* listing.c: the driver's word, to look things up in. `base_release` frees it. */
struct listing;
struct listing *listing_new(const struct base *base, const struct audit_sight *sight,
                            router_time began);
router_time listing_began(const struct listing *listing);
bool listing_has(const struct listing *listing, struct router_bytes volume); /* takes NULL */
/* The next node that has the volume, or an empty one. `position` starts at 0. */
struct router_bytes listing_next(const struct listing *listing, struct router_bytes volume,
                                 size_t *position);
bool listing_has_it_on(const struct listing *listing, struct router_bytes volume,
                       struct router_bytes node);
/* Takes it, to keep as the last or to free. */
void listing_retire(struct audit *audit, struct listing *listing, const struct audit_sight *sight);

/* leads.c. An empty node means that there is none. */
struct lead {
    struct router_bytes node;
    enum audit_evidence evidence;
    bool is_unfinished, may_yet_land, is_suspect;
};
struct leads {
    struct lead items[MAX_LEADS];
    size_t count;
};
/* Where the volume was last seen comes first, then its suspects, and then other fronts' attaches to
 * any of `nodes`, which may be NULL. */
void leads_find(const struct calls *calls, const struct ledger *ledger, const struct cluster *nodes,
                struct router_bytes volume, struct leads *leads);
struct router_bytes lead_in_text(const struct cluster *nodes, struct router_bytes text,
                                 struct router_bytes except);
/* Takes another's word for where it is, unless it may have moved since the pass began. */
void leads_learn(struct audit *audit, struct router_bytes volume, struct router_bytes node);

/* findings.c */
/* A pass. If the first finds something new, which has to be confirmed, it sets `candidates`. */
void findings_review(struct audit *audit, const struct cluster *cluster,
                     const struct audit_sight *sight, const struct listing *listing);
void findings_conclude(struct audit *audit); /* lists what is confirmed, and drops the rest */
void findings_clear(struct audit *audit);
void findings_move_last(struct audit *audit, struct finding *finding);
void findings_note_repair(struct audit *audit, struct audit_repair_view *repair); /* sets `rest` */

/* disproof.c */
void suspects_review(struct audit *audit, const struct audit_sight *sight,
                     const struct listing *listing);
void twins_share(struct audit *audit);

/* bypass.c */
void bypass_start(struct audit *audit);
void bypass_compare(struct audit *audit, const struct cluster *cluster); /* with `whole` */

/* schedule.c */
void schedule_start(struct audit *audit);
bool schedule_is_due(struct audit *audit); /* after each event; if so, the audit is to begin */
void schedule_note_beginning(struct audit *audit, bool was_asked_for);
void schedule_note_end(struct audit *audit);

/* repairs.c */
struct repair *repair_new(struct audit *audit, struct router_bytes volume, bool is_vetting);
void repair_free(struct audit *audit, struct repair *repair);
void repair_enter(struct audit *audit, struct repair *repair, struct lead lead);
void repair_take_news(struct audit *audit, struct repair *repair);
void repair_take_claims(struct audit *audit, struct repair *repair, const struct cluster *cluster);
void repair_take_check(struct audit *audit, struct repair *repair, const struct listing *listing,
                       const char *problem);
void repair_finish(struct audit *audit, struct repair *repair, enum audit_outcome outcome,
                   const char *problem);
void repairs_begin_for_findings(struct audit *audit);

/* refusals.c */
void refusal_look(struct audit *audit, struct repair *repair);
/* Takes the driver's word, or NULL. Returns whether that led anywhere. */
bool refusal_take_place(struct audit *audit, struct repair *repair, const struct listing *listing,
                        const char *problem);
void refusal_follow_leads(struct audit *audit, struct repair *repair, const char *problem);
bool refusal_may_ask_driver(const struct audit *audit);

/* vetting.c */
void vetting_begin(struct audit *audit);
void vetting_take_claims(struct audit *audit, struct repair *repair, const struct cluster *cluster,
                         const char *problem);

/* readings.c */
void readings_start(struct audit *audit);
void readings_advance(struct audit *audit);
void readings_take_cluster(struct audit *audit, uint64_t question, const struct cluster *cluster,
                           const char *problem);
void readings_take_sight(struct audit *audit, uint64_t question, const struct audit_sight *sight);
void readings_stop(struct audit *audit);

#endif
