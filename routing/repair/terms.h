/* The part of the router that compares where volumes are with where the orchestrator wants them,
 * and mends the difference. It needs the shared ledger.
 *
 * A lead is a node that may have the volume, where the driver cannot tell: the one that csimux or
 * the orchestrator last attached it to, a suspect's, or one that a refusal names. */
#ifndef ROUTING_REPAIR_TERMS_H
#define ROUTING_REPAIR_TERMS_H

#include "routing/repair/cluster.h"

enum {
    AUDIT_MAX_FINDINGS = 10000, /* the rest are only counted */
    AUDIT_MAX_REFUSAL = 1024,   /* of a refusal's text, that is searched for a node */
};

enum audit_mode {
    AUDIT_REPAIR_OFF,
    AUDIT_REPAIR_UNFINISHED, /* only attaches that were given up, and within the next one's bounds
                              */
    AUDIT_REPAIR_CLUSTER,    /* only from nodes that the cluster has */
    AUDIT_REPAIR_ANY,
};

struct audit_config {
    router_time interval; /* ROUTER_NEVER: only when asked */
    enum audit_mode mode;
    /* Nomad runs one call at a time, and attaches and detaches for each registration of a disk. */
    bool is_nomad;
};

struct audit_attachment {
    struct router_bytes volume, node; /* no node: it is attached nowhere */
};

/* The driver's word on where volumes are. Of one that it leaves out, nothing is known. */
struct audit_sight {
    enum {
        AUDIT_DRIVER_TOLD,
        AUDIT_DRIVER_BLIND, /* it reports no published nodes */
        AUDIT_DRIVER_FAILED,
    } result;
    bool is_listing; /* of all that it has, which is dear */
    const char *problem;
    const struct audit_attachment *attachments;
    size_t count;
};

enum audit_kind {
    AUDIT_DANGLING,
    AUDIT_MISSING,
    AUDIT_STALE,
    AUDIT_TWINS,
    AUDIT_KINDS
};

enum audit_evidence {
    AUDIT_BY_DRIVER,
    AUDIT_BY_ORCHESTRATOR,
    AUDIT_BY_MEMORY,
    AUDIT_BY_SUSPECT,
    AUDIT_BY_REFUSAL,
};

struct audit_finding {
    enum audit_kind kind;
    enum audit_evidence evidence;
    struct router_bytes volume, node;
    unsigned audits; /* in a row */
    router_time since;
};

enum audit_outcome {
    AUDIT_MENDED,
    AUDIT_MENDED_UNCHECKED, /* the driver said OK, and cannot tell more */
    AUDIT_STILL_ATTACHED,   /* it said OK, but lists the attachment */
    AUDIT_DETACH_FAILED,
    /* In these nothing was sent. */
    AUDIT_NO_LEAD,
    AUDIT_CLAIMED,
    AUDIT_NOT_REGISTERED,
    AUDIT_FOREIGN_NODE,
    AUDIT_COULD_NOT_READ,
    AUDIT_HELD_UP, /* by another call on the volume, or for want of a replica or the ledger */
    AUDIT_RATE_LIMITED,
    AUDIT_OUTCOMES
};

struct audit_repair_view {
    enum audit_outcome outcome;
    enum audit_evidence evidence;
    struct router_bytes volume, node;
    struct router_bytes volume_name, node_name; /* if the claims were read */
    struct router_bytes wanted_on;              /* the refused Publish's node; else empty */
    struct router_bytes secret;                 /* that the volume's attaches use, if known */
    bool is_unfinished;                         /* it is for an attach that was given up */
    int code;                                   /* of a detach that failed */
    unsigned rest;                              /* then, the audits that will leave it alone */
    const char *problem;                        /* or NULL */
};

struct audit_view {
    uint64_t audits;      /* that have ended */
    router_time ended_at; /* the last of them */
    const char *problem;  /* why that could not be finished, or NULL */
    bool driver_is_blind;
    bool is_elsewhere;             /* another front has audited since, and has the findings */
    bool too_many;                 /* to be believed, so none is repaired */
    size_t volumes, unjudged;      /* the latter have a claim whose node has no known id */
    size_t unlisted;               /* by a driver that lists others */
    const struct cluster *cluster; /* as this front last read it whole, or NULL */
    size_t findings[AUDIT_KINDS];
    uint64_t repairs[AUDIT_OUTCOMES];
};

enum router_bypass {
    ROUTER_NOT_BYPASSED,
    ROUTER_NO_SIDECAR,
    ROUTER_NO_CALLS, /* though a volume was attached */
};

/* What only the router's user knows of its surroundings. */
struct router_setting {
    router_time sidecar_seen_at; /* ROUTER_NEVER while one is connected, or none is expected */
    bool driver_attaches;        /* if not, volumes count as attached with no call */
};

/* They get the router's own `context`. */
struct audit_actions {
    /* Each ends in one event with the same `question`, unless the router has been freed. */
    void (*read_cluster)(void *context, uint64_t question, const struct cluster_scope *scope);
    void (*ask_driver)(void *context, uint64_t question, const struct router_bytes *volumes,
                       size_t count);
    /* Cancels that reading, or frees its answer; also from within the event that brings it. */
    void (*forget_cluster)(void *context, uint64_t question);

    /* A refusal is kept with its request, to be the answer after all if nothing is mended. */
    void (*keep_refusal)(void *context, void *request, void *stream);
    void (*answer_refusal)(void *context, void *caller, void *request);

    void (*audited)(void *context);
    void (*repair_ended)(void *context, const struct audit_repair_view *repair);
};

#endif
