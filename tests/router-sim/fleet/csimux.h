/* A front or an exporter: a real router, wired to sockets as proxy/ wires it. */
#ifndef TESTS_ROUTER_SIM_FLEET_CSIMUX_H
#define TESTS_ROUTER_SIM_FLEET_CSIMUX_H

#include "tests/router-sim/fleet/fleet.h"

#define TIME_TO_HEAR (6 * SECOND) /* for an idle front, of what another wrote */

TAILQ_HEAD(attempt_list, attempt);
TAILQ_HEAD(call_list, caller);

/* A stream from above. It is also the router's request, unless it joined another's. */
struct caller {
    LIST_ENTRY(caller) in_waiting;
    struct csimux *csimux;
    struct socket *socket;
    struct frame request;
    struct router_caller *handle;
    router_time deadline;
    bool waiting;
    bool is_repair, finishes; /* then it came from no stream */
    bool is_manual;           /* a repair that is the operator's */
    bool was_vetted;
    router_time node_busy_at;
    struct attempt *refusal;      /* kept while a repair is tried */
    const struct caller *refused; /* the Publish that this repair is for, or NULL */

    /* For the checks. */
    router_time read;
    int attempts; /* written */
    bool is_held; /* by the router */
    int arrival;  /* rises across the fleet */
    bool was_refused;
    bool ran;            /* a replica has started on this request */
    bool disowned;       /* its last caller was told that it never ran */
    struct caller *call; /* that it waits on: itself, or the one that it joined */

    /* For the checks, as a call. */
    TAILQ_ENTRY(caller) in_calls;
    bool is_open, is_answered, answer_begun;
    bool goes_alone, is_owed_a_try; /* since the driver turned it away for the company it had */
    size_t callers;
    struct attempt *current; /* whose answer would be the call's */
    const struct link *lost_on;
    router_time replay_due;
    router_time joined_deadline; /* at an exporter, the latest of those who came before it ran */
    int losses;                  /* attempts that were lost, or left in doubt */
    /* As of the last step. A time is ROUTER_NEVER unless the thing is so. */
    enum router_wait wait;
    bool has_replica;
    router_time wait_since, held_since;
    router_time hold_began,
        hold_ended;            /* the last that is over; one that follows at once goes on */
    router_time stalled_since; /* only the ledger keeps it waiting */
    router_time alike_since;   /* it could merge with the call before it */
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
    char refusal[32]; /* its text */

    /* For the checks. A time is ROUTER_NEVER until the thing happens. */
    router_time written, answered;
    bool like_succeeded;     /* through the same csimux, since it became a fence */
    bool left_unfinished;    /* a detach's front listed that suspect as it succeeded */
    struct history *history; /* once written, if it has an entry */
    uint64_t key;
    bool sent_in_calm;
    router_time deadline; /* as the replica was told */
    TAILQ_ENTRY(attempt) in_held;
    router_time sent, times_out, fenced_at;
    bool is_broken;                 /* no answer can arrive */
    bool is_silenced, was_silenced; /* its replica fell silent, and has not been heard since */
    bool is_fence, fence_is_over, had_company;
    router_time announced_early; /* while its call had it; or 0 */
};

/* Of one entry. A time is ROUTER_NEVER until the thing happens. */
struct history {
    struct history *next;
    struct router_id id;
    struct attempt *attempt; /* NULL until it is written */
    struct router_key key;   /* once it is committed */
    router_time write_began, committed, renewed, struck;
    router_time deleted, put_back; /* with the whole record */
    const struct history *earlier; /* as it stood before the latest such deletion, or NULL */
    router_time expired;           /* as a fence, after its full time */
    const struct csimux *struck_by;
    bool alone; /* no other entry was for its volume */
    bool vouched_for, vouched_settled;
    bool is_said_let_go;                    /* by a front, on a proof of its own */
    bool fenced;                            /* by the router that sent it */
    router_time stuck_since;                /* in calm, with nothing left running; or 0 */
    router_time provable_since[MAX_FRONTS]; /* or 0 */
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
    struct errand plugin_info, probe, cheap_call;
    bool identified;
    uint64_t key;
    router_time full_until; /* no stream is free for a call */
    bool listed;
    unsigned order;

    /* For the checks: what the router was told, and what it said. */
    const char *plugin;
    bool has_failed; /* down, or an exporter's word, with no good Probe since */
    bool said_not_ready;
    router_time heard, heard_well, succeeded;
    unsigned failures, failures_on; /* of calls in a row, and a bit for each volume of those */
    unsigned failures_for;          /* and for each node */
    unsigned failed_volumes;        /* a bit for each of which an attach or detach ever failed */
    const struct attempt *last_failure;
    enum router_state state;
    router_time state_since;
    bool demoted, is_set_aside;
};

/* How things stood as a caller was submitted. */
struct arrival {
    const struct caller *caller, *tail;
    size_t callers, work, runs;
};

/* The latest detach of a volume from a node to fail. */
struct suspicion {
    bool stands, was_checked;
    bool is_optional; /* it may have been stale */
    int arrival;
    router_time arrived, failed;
};

struct csimux {
    struct process *process;
    struct router_config *config;
    uint64_t seat;
    struct task share;
    router_time gave_up_finishing[MAX_VOLUMES][MAX_NODES + 1]; /* when that was sent, or 0 */
    router_time shared_at;                                     /* or 0 */
    struct router *router;
    struct task tick;
    struct link links[MAX_REPLICAS];
    int link_count;
    bool shutting_down;
    LIST_HEAD(, caller) waiting;
    struct stored_route *routes;
    const struct router_record *record; /* as last loaded or saved */
    uint64_t version;
    struct inquiry *inquiries; /* that it has yet to forget */
    uint64_t audit_question;

    /* For the checks. */
    size_t allocations, attempts, holds;
    router_time first_saw_record, asked_store;
    router_time lost_record, regained_record; /* the last spell in which it knew of none */
    bool asks_store;
    bool has_fenced_every_delete; /* which a create of that name that still runs then does too */
    router_time write_failed;     /* when one last did, or 0 */
    int idle_requests;            /* to the store, in a row */
    struct call_list calls;       /* that are open, in arrival order */
    struct attempt_list held;     /* all that the router has sent, and is not done with */
    struct arrival arriving;
    router_time multi_node_until[MAX_VOLUMES]; /* as its last Publish said */
    const struct link *active, *last_for_node[MAX_NODES + 1];
    const char *plugin; /* of the first replica to get a call */
    router_time grace_ends, found_record_lost, loss_expired, choice_changed, died;
    bool has_sent, has_mutated, was_asked_to_mutate, all_were_demoted;

    struct suspicion suspicions[MAX_VOLUMES * (MAX_NODES + 1)];
    router_time succeeded[MAX_VOLUMES * (MAX_NODES + 1)]; /* a call that clears each */
    router_time publish_ended[MAX_VOLUMES], audited;
    unsigned raised; /* a bit for each that this life has listed itself, at the last look */
    size_t suspect_count;
    bool suspects_changed, has_unsaved_suspects;
};

/* csimux.c */
void csimux_rearm(struct csimux *csimux); /* follows every event sent to the router */

/* callers.c */
void callers_serve(struct socket *socket, const struct frame *frame);
void request_hold(struct caller *request, bool is_held);
void request_detach_by_hand(struct csimux *csimux, struct operation operation,
                            struct router_consent consent);
void request_make_detach(void *context, struct router_request *request, void *publish);
void caller_answer(void *context, void *caller, void *attempt);
void caller_fail(void *context, void *caller, const struct router_failure *failure);

/* links.c */
void link_start(struct link *link, struct csimux *csimux, const struct service *target);
void link_hang_up(struct link *link);
void link_flush(struct link *link);
void link_dial(void *context, void *link);
void *link_retire(void *context, void *link, struct router_channel *handle);
bool link_has_successor(void *context, void *link);
void channel_ping(void *context, void *channel);
void channel_review(struct channel *channel); /* after a stream has left it */

/* listing.c */
void link_list(struct link *link, unsigned order);
void link_release(void *context, void *link);

/* heartbeats.c */
void heartbeat_request(void *context, void *link, enum router_heartbeat what);
void heartbeat_write(struct link *link);
void heartbeat_forget_identity(struct link *link);
void heartbeat_stop(struct link *link);
bool heartbeat_take(struct channel *channel, const struct frame *frame); /* false: not its stream */
void heartbeat_cut_off(struct channel *channel, int last_stream);

/* attempts.c */
void *attempt_send(void *context, struct router_attempt *handle, void *link, void *request);
void attempt_withdraw(void *context, void *attempt);
void attempt_interrupt(void *context, void *attempt);
void attempts_write(struct link *link);
void attempts_take(struct channel *channel, const struct frame *frame);
void attempts_refuse_after(struct channel *channel, int last_stream);
void attempts_lose_channel(struct channel *channel);

/* ledger.c */
const struct router_record *lasting_record(struct csimux *csimux,
                                           const struct router_record *record);
void ledger_read(void *context);
void ledger_write(void *context, const struct router_record *record);

/* ledger_file.c */
void file_write(struct csimux *csimux, const struct router_record *part);
void file_restore(struct csimux *csimux);
bool file_has(const struct csimux *csimux, struct router_id id);
bool file_has_entries(const struct csimux *csimux);
void file_note_shared(struct csimux *csimux, bool is_saved);
router_time file_troubled_until(const struct csimux *csimux);
bool file_says_shared(const struct service *service);

/* proofs.c */
void link_locate(struct channel *channel, const struct frame *reply);
void exporter_ask(void *context, void *link, uint64_t life, const struct router_question *each,
                  size_t count);
void exporter_answer(struct socket *socket, struct questions *questions);
void exporter_take_answer(struct csimux *csimux, const struct questions *vouched);
void place_ask(void *context, const char *place);
bool place_is_known_to_have_ended(const struct router_route *route);
bool place_went_unseen(const struct router_route *route);
enum router_place process_look_for(void *context, const char *pid, bool was_here);

/* auditor.c */
void auditor_start(struct csimux *csimux);
void auditor_lose_latest_leads(const struct csimux *csimux);
void auditor_save_leads(const struct csimux *csimux);
struct router_bytes auditor_word_refusal(struct attempt *attempt);

/* repair_checks.c */
void check_repair_sent(const struct attempt *attempt);
void check_refusal_given(const struct caller *publish);

/* operator.c */
void operator_hear(void *context, void *activity, size_t lifted, const char *problem);

/* history.c */
struct history *history_of(struct router_id id);
const struct router_item *record_find(const struct router_record *record, struct router_id id);
void history_note_commit(const struct csimux *writer, const struct router_record *record,
                         router_time began);
void history_note_deletion(void);

/* causes.c */
const struct attempt *fronts_attempt(const struct work *work);
int cause_of_admission(const struct attempt *late, const struct attempt *newer);
int cause_of_harm(const struct work *culprit, const struct frame *ok);

/* ledger_checks.c */
void check_entered(struct attempt *attempt);
void check_store_asked(struct csimux *csimux, const struct router_record *written);
void check_fence_expired(const struct csimux *csimux, const struct router_fence_view *fence);

/* settling_checks.c */
void check_not_let_go(const struct work *work); /* as its driver asks the provider */
void check_loss_is_heeded(const struct attempt *attempt);
void check_provider_is_heeded(const struct attempt *attempt);
void check_settled(const struct csimux *csimux, const struct router_fence_view *fence);
void check_finishing_is_due(const struct caller *detach);
void check_finishing_was_tried(const struct caller *attach, const struct router_fence_view *fence);
void finishing_note_end(const struct attempt *attempt, enum router_end how);
bool lists_unfinished(const struct csimux *csimux, struct operation detach);
/* False if proof may yet come. */
bool check_operator_is_needed(const struct csimux *csimux, const struct router_fence_view *fence);

/* checks.c */
void check_told(struct caller *caller, const struct caller *call);
void check_never_ran(struct caller *call, bool last_caller);
void check_interrupted(struct attempt *attempt);
void check_life_over(const struct csimux *csimux);

static inline bool is_front(const struct csimux *csimux)
{
    return !csimux->process->service->replica;
}

static inline bool is_own(const struct caller *call)
{
    return call->is_repair || call->finishes;
}

static inline bool audits(const struct csimux *csimux)
{
    return fleet.has_claims && is_front(csimux);
}

static inline struct router_id id_of(const struct router_item *entry)
{
    return (struct router_id){entry->route->front, entry->number};
}

static inline bool same_id(struct router_id one, struct router_id other)
{
    return one.front == other.front && one.number == other.number;
}

/* A life's lowest bits are its process's number. */
#define ID_FORMAT "#%u.%u"
#define ID_ARGS(id) (unsigned)((id).front & 0xffff), (unsigned)(id).number

/* A run that stands for no attempt has its front's route to no replica. */
static inline bool is_of_no_attempt(const struct router_item *run)
{
    return !run->route->replica[0];
}

static inline bool is_wait_for_cache(const struct router_item *run)
{
    return is_of_no_attempt(run) && run->key.kind == ROUTER_PUBLISH;
}

/* `record` may be NULL, and `run` is for the first. */
static inline const struct router_item *next_run(const struct router_record *record,
                                                 const struct router_item *run)
{
    if (!record)
        return NULL;
    for (run = run ? run + 1 : record->items; run < record->items + record->item_count; run++) {
        if (run->is == ROUTER_RUN && !is_of_no_attempt(run))
            return run;
    }
    return NULL;
}

#define FOREACH_ENTRY(each, record)                                                                \
    for (const struct router_item *(each) = NULL; ((each) = next_run(record, each));)

/* A story follows the fronts. What an exporter does shows in what they and the replicas see. */
#define csimux_trace(csimux, format, ...)                                                          \
    (is_front(csimux) && !(csimux)->process->dead                                                  \
         ? trace("%s " format, name_of((csimux)->process), __VA_ARGS__)                            \
         : trace_detail("%s " format, name_of((csimux)->process), __VA_ARGS__))

#endif
