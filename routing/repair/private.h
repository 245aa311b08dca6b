/* What the audit's files hold, and call in one another. */
#ifndef ROUTING_REPAIR_PRIVATE_H
#define ROUTING_REPAIR_PRIVATE_H

#include "routing/repair/audit.h"

struct finding {
    UT_hash_handle hh;
    struct audit_finding is; /* listed once `audits` is not 0 */
    uint64_t seen_in;        /* the last pass to find it */
    bool confirmed;          /* by a second pass */
    uint8_t key[];           /* its kind, its volume's size, and both ids */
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
    struct timer next;

    const struct cluster *cluster; /* the last whole listing, or NULL */
    uint64_t question;             /* 0 unless an audit is under way */
    uint64_t pass, pass_moment;    /* on the ledger's count, when it began */
    router_time pass_began;
    bool asked_again;
    /* Through a second pass: which of `cluster`'s volumes it judges, and its reading of them. */
    bool *candidates;
    const struct cluster *reread;
    char driver_problem[ROUTER_REASON_SIZE]; /* in either pass; empty if there was none */
    bool driver_tells;                       /* it has listed attachments for this front */
    struct finding *findings;
    size_t left_out[AUDIT_KINDS];

    LIST_HEAD(, repair) repairs;
    size_t repair_count;
    router_time rate_spent_until;
};

/* findings.c */
/* The first pass. If something is new, and so has to be confirmed, it sets `candidates`. */
void findings_review(struct audit *audit, const struct audit_sight *sight);
void findings_confirm(struct audit *audit, const struct audit_sight *sight); /* the second */
void findings_conclude(struct audit *audit); /* lists what is confirmed, and drops the rest */
void findings_clear(struct audit *audit);
void findings_move_last(struct audit *audit, struct finding *finding);
void findings_note_mended(struct audit *audit, struct router_bytes volume,
                          struct router_bytes node);

/* leads.c. An empty node means that there is none. */
struct lead {
    struct router_bytes node;
    enum audit_evidence evidence;
};
/* Gives the lead at `position`, which counts from 0, and moves that on. Where the volume was last
 * seen comes first, and then its suspects. */
struct lead lead_next(const struct audit *audit, struct router_bytes volume, size_t *position);
struct router_bytes lead_in_text(const struct cluster *cluster, struct router_bytes text,
                                 struct router_bytes except);
/* Takes another's word for where it is, unless a call has been entered since the pass began. */
void leads_learn(struct audit *audit, struct router_bytes volume, struct router_bytes node);

/* repairs.c */
/* Returns whether a repair began. */
bool repair_finding(struct audit *audit, const struct audit_finding *finding);
void repairs_take_cluster(struct audit *audit, uint64_t question, const struct cluster *cluster,
                          const char *problem);
void repairs_take_sight(struct audit *audit, uint64_t question, const struct audit_sight *sight);
void repairs_stop(struct audit *audit);

#endif
