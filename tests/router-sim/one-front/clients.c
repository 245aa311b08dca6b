/* Callers: they crowd a few volumes, repeat themselves, set deadlines and walk away. */
#include "tests/router-sim/one-front/world.h"

#include <stdio.h>

static const char *const VOLUMES[MAX_VOLUMES] = {"v0", "v1", "v2"};
static const char *const NODES[MAX_NODES + 1] = {"n0", "n1", "n2", [ALL_NODES] = ""};
static const char *const SECRETS[] = {"usual", "other"};

void caller_done(struct caller *caller)
{
    if (caller->waiting)
        caller->call->waiting--;
    caller->waiting = false;
    unschedule(&caller->leave);
}

static void leave(void *subject)
{
    struct caller *caller = subject;
    trace("caller %d leaves", caller->own.id);
    caller_done(caller);
    router_caller_left(world.router, sim.now, caller->handle, chance(50));
}

static void invent(struct call *call)
{
    static const enum router_kind KINDS[] = {
        ROUTER_PUBLISH,   ROUTER_PUBLISH,   ROUTER_PUBLISH,   ROUTER_PUBLISH,   ROUTER_PUBLISH,
        ROUTER_UNPUBLISH, ROUTER_UNPUBLISH, ROUTER_UNPUBLISH, ROUTER_UNPUBLISH, ROUTER_UNPUBLISH,
        ROUTER_READ,      ROUTER_DELETE,    ROUTER_MUTATE,    ROUTER_OPAQUE,
    };
    if (call->id > 0 && chance(25)) {
        const struct call *repeated = &world.callers[call->id - 1].own;
        call->kind = repeated->kind;
        call->volume = repeated->volume;
        call->node = repeated->node;
    } else {
        call->kind = KINDS[random_below(sizeof KINDS / sizeof *KINDS)];
        call->volume = random_below(world.volume_count);
        bool all = call->kind == ROUTER_UNPUBLISH && chance(10);
        call->node = all ? ALL_NODES : random_below(world.node_count);
    }
    call->key_space = call->kind == ROUTER_MUTATE && chance(50);
    call->secret = chance(10);
    call->multi_node = call->kind == ROUTER_PUBLISH && world.multi_node[call->volume] && chance(90);
    call->poison = !world.all_fail && chance(1);
    call->deadline = chance(40) ? ROUTER_NEVER : sim.now + random_between(10 * MS, 25 * SECOND);
    if (sim.tracing) {
        snprintf(call->label, sizeof call->label, "call %d (%s %s%s %s)", call->id,
                 KIND_WORDS[call->kind], call->key_space ? "name " : "", VOLUMES[call->volume],
                 call->node == ALL_NODES ? "all" : NODES[call->node]);
    }
}

/* The router does not say which call was joined, but that one has gained a caller. */
static void find_joined(void *context, const struct router_call_view *view)
{
    struct call *call = view->request;
    if (view->callers_ever > call->callers_ever)
        *(struct call **)context = call;
}

static void submit(struct caller *caller)
{
    struct call *own = &caller->own;
    struct router_request request = {
        .kind = own->kind,
        .volume = bytes_of_text(VOLUMES[own->volume]),
        .node = bytes_of_text(NODES[own->node]),
        .fingerprint = bytes_of_text(SECRETS[own->secret]),
        .key_space = own->key_space,
        .multi_node = own->multi_node,
        .deadline = own->deadline,
        .user = own,
    };
    const struct router_stats *stats = router_stats(world.router);
    bool room_for_caller = stats->callers < world.config.max_calls;
    world.full_on_arrival =
        !room_for_caller || stats->calls + stats->fences >= world.config.max_calls;
    const struct call *tail = call_to_follow(own);

    own->open = caller->waiting = true;
    own->waiting = own->callers_ever = 1;
    caller->call = own;
    world.arriving = caller;
    if (!router_submit(world.router, sim.now, &request, caller, &caller->handle)) {
        own->open = false;
        router_each_call(world.router, SIZE_MAX, find_joined, &caller->call);
        caller->call->waiting += caller->waiting;
        caller->call->callers_ever++;
        sim.sightings[own->kind == ROUTER_PUBLISH ? SAW_JOINED_PUBLISH : SAW_JOIN]++;
        trace("  caller %d joins %s", own->id, caller->call->label);
    }
    world.arriving = NULL;
    check_arrival(caller, tail, room_for_caller);
}

static void arrive(void *unused)
{
    (void)unused;
    struct caller *caller = &world.callers[world.caller_count];
    struct call *own = &caller->own;
    own->id = world.caller_count++;
    caller->arrived = sim.now;
    own->held_since = ROUTER_NEVER;
    invent(own);
    trace("%s arrives, %s secret%s%s", own->label, SECRETS[own->secret],
          own->multi_node ? ", multi-node" : "", own->poison ? ", crashes replicas" : "");
    if (own->deadline != ROUTER_NEVER)
        trace("  with deadline %.3f", (double)own->deadline / SECOND);
    submit(caller);

    if (caller->waiting && chance(12))
        schedule(&caller->leave, sim.now + random_between(0, 3 * SECOND), leave, caller);
    router_time next = sim.now + random_between(0, chance(35) ? 5 * MS : world.arrival_gap);
    if (next < world.faults_end && world.caller_count < MAX_CALLERS)
        schedule(&world.next_arrival, next, arrive, NULL);
}

void clients_start(void)
{
    world.volume_count = 1 + random_below(MAX_VOLUMES);
    world.node_count = 1 + random_below(MAX_NODES);
    for (int volume = 0; volume < world.volume_count; volume++)
        world.multi_node[volume] = world.multi_attach && chance(75);
    world.bad_volume = chance(10) ? random_below(world.volume_count) : -1;
    world.arrival_gap = random_between(1 * SECOND, 5 * SECOND);
    schedule(&world.next_arrival, random_between(0, 100 * MS), arrive, NULL);
}
