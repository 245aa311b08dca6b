#include "proxy/core/look.h"

#include "proxy/base/memory.h"
#include "proxy/core/clients/answer.h"
#include "proxy/store/audit/look.h"
#include "proxy/wire/control.h"

enum {
    MAX_LOOKS = 64
};

struct look_waiter {
    LIST_ENTRY(look_waiter) in_core;
    struct core *core;
    struct client_stream *stream; /* NULL once the operator has left */
    struct look look;
};

static void release(struct look_waiter *waiter)
{
    if (waiter->stream)
        waiter->stream->awaited_at = NULL;
    LIST_REMOVE(waiter, in_core);
    waiter->core->look_count--;
    look_clear(&waiter->look);
    free(waiter);
}

static void on_done(struct look *look)
{
    struct look_waiter *waiter = CONTAINER_OF(look, struct look_waiter, look);
    if (waiter->stream)
        answer_without_report(waiter->stream, control_new_reply(json_incref(look->answer)));
    release(waiter);
}

bool look_start(struct core *core, struct client_stream *stream)
{
    if (core->look_count == MAX_LOOKS) {
        client_stream_refuse(stream, GRPC_UNAVAILABLE,
                             "overloaded: 64 other detach commands are waiting");
        return true;
    }
    struct look_waiter *waiter = memory_allocate(sizeof *waiter);
    *waiter = (struct look_waiter){.core = core,
                                   .look = {.auditor = &core->auditor,
                                            .consent = {.life = core->life, .as_of = loop_now()},
                                            .done = on_done}};
    LIST_INSERT_HEAD(&core->looks, waiter, in_core);
    core->look_count++;
    if (!control_read_subject(stream->request, &waiter->look.volume, &waiter->look.node)) {
        release(waiter);
        return false;
    }
    bool wants_claims = bytes_are(buffer_bytes(&stream->request->path), CONTROL_LOOK);
    waiter->stream = stream;
    stream->awaited_at = &waiter->stream;
    client_stream_stop_reading(stream);
    look_begin(&waiter->look, wants_claims);
    return true;
}

void looks_free(struct core *core)
{
    for (struct look_waiter *waiter = LIST_FIRST(&core->looks), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, in_core);
        release(waiter);
    }
}
