/* The audit and its repairs, which make calls as any client does. */
#ifndef ROUTING_REPAIR_AUDIT_H
#define ROUTING_REPAIR_AUDIT_H

#include "routing/calls/calls.h"
#include "routing/repair/verdict.h"

struct audit;

struct audit *audit_new(struct base *base, const struct pool *pool, struct ledger *ledger,
                        struct calls *calls, const struct audit_config *config,
                        const struct audit_actions *actions);
void audit_free(struct audit *audit);
/* By one piece of the calls' news; false if there is none. */
bool audit_advance(struct audit *audit);
void audit_note_another(struct audit *audit); /* front's audit */
/* Before the calls take the result. It may keep a refusal from its callers, to try a repair. */
void audit_consider_result(struct audit *audit, struct router_attempt *attempt,
                           const struct router_result *result);

/* routing/router.h describes these. */
uint64_t audit_now(struct audit *audit);
void audit_note_lost_node(struct audit *audit);
void audit_take_cluster(struct audit *audit, uint64_t question, const struct cluster *cluster,
                        const char *problem);
void audit_take_sight(struct audit *audit, uint64_t question, const struct audit_sight *sight);
struct audit_view audit_view(const struct audit *audit);
enum router_bypass audit_bypass(const struct base *base, const struct audit *audit, /* or NULL */
                                const struct router_setting *setting, router_time now);
void audit_each_finding(const struct audit *audit, size_t limit,
                        void (*visit)(void *, const struct audit_finding *), void *context);
struct verdict verdict_of(const struct base *base, const struct ledger *ledger,
                          const struct calls *calls, const struct verdict_question *question,
                          router_time now);

#endif
