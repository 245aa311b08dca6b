/* A scripted world for the router's units. What the router does is collected as text, which
 * `rig_expect` compares. Replicas are letters, and callers are numbered from 1. A call has the
 * number of its first caller. */
#ifndef TESTS_UNIT_ROUTER_RIG_H
#define TESTS_UNIT_ROUTER_RIG_H

#include "tests/unit/router_words.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* How a replica meets each probe. */
enum rig_manner {
    RIG_READY,
    RIG_NOT_READY,
    RIG_FAILING,
    RIG_LAST_RESORT, /* as an exporter says of its replica */
    RIG_BUSY,
    RIG_LATE,     /* the Probe stays out, and the cheap call is answered */
    RIG_BABBLING, /* other frames, but no answer to either */
    RIG_FROZEN,
    RIG_DEAD,        /* its address refuses a dial */
    RIG_UNREACHABLE, /* a dial fails with no word from it */
};

/* What goes into the trace. */
enum {
    RIG_CALLS = 1, /* and fences */
    RIG_STATES = 2,
    RIG_ACTIVE = 4,
    RIG_SUSPECTS = 8,
    RIG_CHANNELS = 16,
    RIG_DEMOTIONS = 32,
};

struct rig_replica {
    char name[2];
    struct router_replica *handle;
    enum rig_manner manner;
    const char *plugin;
    int probe_milliseconds; /* that each Probe takes */
    bool has_successor;     /* until it is dialled again */
    bool probed, nudged;    /* a Probe is out; a cheap call is */
    router_time probed_at;
    unsigned probes, cheap_calls, fresh_starts;
    struct router_channel *retired; /* the latest */
};

struct rig {
    struct router_config config;   /* csimux's defaults; change them before `rig_start` */
    struct router_actions actions; /* likewise */
    void (*each_turn)(void);       /* if set, for whatever else answers the router as time passes */
    struct router *router;
    router_time now;
    unsigned watching;
    const char *plugin;        /* of the replicas that are added */
    enum router_place process; /* the answer about any process */
    enum router_proof proof;   /* for the last fence to be lifted or let go */
    bool over_network;
    bool no_free_stream;       /* attempts stay unwritten */
    router_time sent_deadline; /* of the last attempt to be written */
    struct router_id sent_id;  /* likewise */
    char sent_to;
};
extern struct rig rig;

int rig_set_up(void **state);
int rig_tear_down(void **state); /* fails if the router left anything allocated */
#define RIG_TEST(name) cmocka_unit_test_setup_teardown(name, rig_set_up, rig_tear_down)
#define RIG_CASE(name) static void name(void **state __attribute__((unused)))

/* Makes the router with these replicas live, best first, and an empty trace. */
void rig_start(const char *replicas);
struct rig_replica *rig_add(char name, unsigned order);
struct rig_replica *rig_replica(char name);
struct router_replica_view rig_view(char name);
void rig_locate(char name); /* gives it a key, which is its letter */
void rig_remove(char name, bool blank);
void rig_kill(char name);                /* down, and then its attempts lost */
void rig_cut_off(char name);             /* the same, by the network */
void rig_freeze(char name);              /* and waits until it is silent */
void rig_revive(char name);              /* and waits until it is live */
void rig_thaw_for_an_instant(char name); /* it answers one cheap call */
void rig_pass(int milliseconds);

/* The request's bytes must last as long as its call. A deadline of 0 means none. */
int rig_submit(struct router_request request);
void *rig_own_request(int *call); /* for a call that the router makes, which gets the next number */
struct router_request rig_request(enum router_kind kind, const char *volume, const char *node);
int rig_call(enum router_kind kind, const char *volume, const char *node);
int rig_publish_shared(const char *volume, const char *node); /* in a multi-node mode */
int rig_call_within(int milliseconds, enum router_kind kind, const char *volume, const char *node);
void rig_leave(int caller, bool cancelled);

int rig_create(const char *name);
size_t rig_unfence(const char *volume); /* returns how many it lifted; not for a shared ledger */

/* Each of these acts on the call's latest attempt on that replica. */
struct router_attempt *rig_attempt(int call, char replica);
void rig_end(int call, char replica, struct router_result result);
void rig_answer(int call, char replica, int code);
void rig_refuse(int call, char replica);
void rig_break(int call, char replica);

/* Returns the trace since the last time, its entries joined by "; ". */
const char *rig_take_trace(void);
const char *rig_suspects(void);
struct router_fence_view rig_fence(void); /* the only one that is listed */
enum router_wait rig_wait(int call);
#define rig_expect(trace) assert_string_equal(rig_take_trace(), trace)

#endif
