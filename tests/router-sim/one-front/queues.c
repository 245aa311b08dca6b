/* Which calls have to wait for which, worked out from the world's own record of them. */
#include "tests/router-sim/one-front/world.h"

static bool is_queued(const struct call *call)
{
    return call->kind != ROUTER_READ && call->kind != ROUTER_OPAQUE;
}

bool same_queue(const struct call *a, const struct call *b)
{
    return is_queued(a) && is_queued(b) && a->volume == b->volume && a->key_space == b->key_space;
}

static bool may_have_company(const struct call *call)
{
    return is_attachment(call) && call->node != ALL_NODES && !call->goes_alone &&
           (call->kind == ROUTER_PUBLISH ? call->multi_node
                                         : world.published_multi_node[call->volume]);
}

static bool may_overlap(const struct call *a, const struct call *b)
{
    return may_have_company(a) && may_have_company(b) && a->node != b->node;
}

/* A later call has been judged already, by the volume's mode when it started. */
bool may_start_beside(const struct call *call, const struct call *running)
{
    return running->id > call->id ? may_have_company(call) && call->node != running->node
                                  : may_overlap(call, running);
}

static bool is_at_odds(const struct call *call, const struct call *other)
{
    return other->open && same_queue(other, call) && !may_overlap(other, call);
}

const struct call *call_to_follow(const struct call *call)
{
    for (int id = call->id - 1; id >= 0; id--) {
        if (is_at_odds(call, &world.callers[id].own))
            return &world.callers[id].own;
    }
    return NULL;
}

bool may_start(const struct call *call)
{
    const struct stream *stream;
    TAILQ_FOREACH (stream, &world.held, in_held) {
        if (!stream->fenced && same_queue(stream->call, call) &&
            !may_start_beside(call, stream->call))
            return false;
    }
    return !call_to_follow(call);
}

bool holds_up_others(const struct call *call)
{
    for (int id = call->id + 1; id < world.caller_count; id++) {
        const struct call *other = &world.callers[id].own;
        if (!other->current && is_at_odds(call, other))
            return true;
    }
    return false;
}
