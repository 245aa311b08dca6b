/* A front or an exporter: a real router, wired to sockets as proxy/ wires it. */
#ifndef TESTS_ROUTER_SIM_FLEET_CSIMUX_H
#define TESTS_ROUTER_SIM_FLEET_CSIMUX_H

#include "tests/router-sim/fleet/fleet.h"

TAILQ_HEAD(attempt_list, attempt);

/* A stream from above. It is also the router's request, unless it joined another's. */
struct caller {
    LIST_ENTRY(caller) in_waiting;
    struct csimux *csimux;
    struct socket *socket;
    struct frame request;
    struct router_caller *handle;
    router_time deadline;
    bool waiting;

    /* For the checks. */
    int arrival;   /* rises across the fleet */
    bool ran;      /* a replica has started on this request */
    bool disowned; /* its last caller was told that it never ran */
};

struct attempt {
    TAILQ_ENTRY(attempt) in_list;
    struct attempt_list *list; /* its link's queue, its channel's attempts, or NULL */
    struct caller *call;
    struct link *link;
    struct channel *channel;       /* once written */
    struct router_attempt *handle; /* NULL once the router is done with it */
    int stream;                    /* 0 unless it is open */
    struct frame reply;

    /* For the checks. A time is ROUTER_NEVER until the thing happens. */
    router_time written, fence_expired, timed_out, replica_hung_up;
};

struct channel {
    struct link *link;
    struct socket *socket;
    struct router_channel *retired;
    struct attempt_list attempts;
    struct task close_if_idle;
    bool is_exporter, ping_is_out;
    router_time quiet_since; /* its last frame, or its retirement if that is later */
};

/* A call that a link makes for itself. */
struct errand {
    bool due;
    struct channel *channel; /* while it is out */
    int stream;
};

/* What the router knows as a replica. */
struct link {
    struct csimux *csimux;
    const struct service *target;
    struct router_replica *handle;
    struct channel *current;
    struct attempt_list queue; /* not yet written */
    struct task flush;
    struct errand plugin_info, probe;
    bool identified;
};

struct csimux {
    struct process *process;
    const struct router_config *config;
    struct router *router;
    struct task tick;
    struct link links[MAX_REPLICAS];
    int link_count;
    LIST_HEAD(, caller) waiting;
    bool shutting_down;

    /* For the checks. */
    size_t allocations, attempts;
    router_time expiring_fence_set; /* between the notice and its `cancel`; else ROUTER_NEVER */
};

/* csimux.c */
void csimux_rearm(struct csimux *csimux); /* follows every event sent to the router */

/* callers.c */
void callers_serve(struct socket *socket, const struct frame *frame);
void caller_answer(void *context, void *caller, void *attempt);
void caller_fail(void *context, void *caller, const struct router_failure *failure);

/* links.c */
void link_start(struct link *link, struct csimux *csimux, const struct service *target);
void link_flush(struct link *link);
void link_dial(void *context, void *link);
void *link_retire(void *context, void *link, struct router_channel *handle);
void channel_ping(void *context, void *channel);
void channel_review(struct channel *channel); /* after a stream has left it */

/* heartbeats.c */
void heartbeat_request(void *context, void *link, bool start_over);
void heartbeat_write(struct link *link);
void heartbeat_forget_identity(struct link *link);
void heartbeat_stop(struct link *link);
bool heartbeat_take(struct channel *channel, const struct frame *frame); /* false: not its stream */
void heartbeat_cut_off(struct channel *channel, int last_stream);

/* attempts.c */
void *attempt_send(void *context, struct router_attempt *handle, void *link, void *request,
                   router_time deadline);
void attempt_withdraw(void *context, void *attempt);
void attempts_write(struct link *link);
void attempts_take(struct channel *channel, const struct frame *frame);
void attempts_refuse_after(struct channel *channel, int last_stream);
void attempts_lose_channel(struct channel *channel);

/* checks.c */
void check_told(struct caller *caller, const struct caller *call);
void check_never_ran(struct caller *call, bool last_caller);
void check_cancelled(struct attempt *attempt);
void check_life_over(const struct csimux *csimux);

static inline bool is_front(const struct csimux *csimux)
{
    return !csimux->process->service->replica;
}

/* A story follows the fronts. What an exporter does shows in what they and the replicas see. */
#define csimux_trace(csimux, format, ...)                                                          \
    (is_front(csimux) && !(csimux)->process->dead                                                  \
         ? trace("%s " format, name_of((csimux)->process), __VA_ARGS__)                            \
         : trace_detail("%s " format, name_of((csimux)->process), __VA_ARGS__))

#endif
