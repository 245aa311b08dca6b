/* Answers the router's questions for an audit or a repair, from the orchestrator and the driver. */
#ifndef PROXY_STORE_AUDITOR_H
#define PROXY_STORE_AUDITOR_H

#include "proxy/base/json.h"
#include "proxy/config/options.h"
#include "proxy/store/audit/driver_query.h"
#include "proxy/store/audit/fence_events.h"
#include "proxy/store/audit/inventory.h"
#include "proxy/store/audit/leads_saver.h"
#include "proxy/store/audit/node_watch.h"

/* What audits need from above. */
struct auditor_hooks {
    /* The shell command that mends it, if one can be given. */
    void (*add_command)(void *context, struct buffer *out, const struct audit_finding *finding);
    /* For the recent events, and the volume's history. */
    void (*note_repair)(void *context, const struct audit_repair_view *repair,
                        const char *sentence);
};

/* Its owner sets the first group, and leaves the rest as zeroes. */
struct auditor {
    const struct options *options;
    struct router *router;
    struct orchestrator *orchestrator; /* NULL until the ledger is shared, and audits begin */
    struct driver_queries *queries;
    const struct auditor_hooks *hooks;
    void *context;

    LIST_HEAD(, audit_question) questions;
    struct fence_events *fence_events; /* or NULL */
    struct buffer secrets;             /* a header list, as last read */
    struct leads_saver leads;
    struct node_watch nodes;
};

/* `directory` may be NULL. Fails, with `error`, if the secrets file is bad. */
bool auditor_open(struct auditor *auditor, const char *directory, struct buffer *error);
void auditor_free(struct auditor *auditor); /* after the router has gone */
const struct cluster *auditor_cluster(const struct auditor *auditor); /* or NULL */
/* The last audit's names, for a log line. Each has no `data` if it is not known. */
struct known_names {
    bytes volume, claim, node;
};
struct known_names auditor_names(const struct auditor *auditor, bytes volume, bytes node);
/* Appends the id of the volume that had that name in the last audit, if just one did. */
void auditor_find_name(const struct auditor *auditor, bytes name, struct buffer *id);

/* These carry out the router's actions. */
void auditor_read_cluster(struct auditor *auditor, uint64_t number,
                          const struct cluster_scope *scope);
void auditor_forget_cluster(struct auditor *auditor, uint64_t number);
void auditor_ask_driver(struct auditor *auditor, uint64_t number, const bytes *volumes,
                        size_t count);
void auditor_make_detach(struct auditor *auditor, struct router_request *routed,
                         const struct request *publish);

#endif
