#include "proxy/core/served_identity.h"

#include "proxy/base/memory.h"
#include "proxy/store/state/identity_file.h"

#define RETRY_INTERVAL ROUTER_SECOND

static void on_retry(evutil_socket_t fd, short events, void *save)
{
    loop_defer(save);
}

static void save(struct deferred *deferred)
{
    const struct served_identity *served = CONTAINER_OF(deferred, struct served_identity, save);
    if (!identity_file_save(served->state_dir, &served->identity))
        loop_set_timer(served->retry, RETRY_INTERVAL);
}

void served_identity_start(struct served_identity *served, struct router *router,
                           const char *state_dir)
{
    *served = (struct served_identity){.router = router, .state_dir = state_dir, .save.run = save};
    served->retry = loop_new_timer(on_retry, &served->save);
    if (state_dir)
        identity_file_load(state_dir, &served->identity);
    if (served->identity.answers[CSI_PLUGIN_INFO])
        router_pin_plugin(router, buffer_bytes(&served->identity.name));
}

void served_identity_stop(struct served_identity *served)
{
    loop_cancel(&served->save);
    event_free(served->retry);
    identity_clear(&served->identity);
}

/* During a rolling upgrade the replicas differ, and the active one's answers are the true ones. */
void served_identity_offer(struct served_identity *served, const struct identity *identity,
                           const struct router_replica_view *from)
{
    if (!from->foreign && identity_merge(&served->identity, identity, from->active) &&
        served->state_dir)
        loop_defer(&served->save);
}

struct reply *served_identity_answer(struct served_identity *served,
                                     const struct csi_method *method)
{
    static const uint8_t probe[2][4] = {{0x0a, 0}, {0x0a, 2, 0x08, 1}}; /* ready: false, true */
    bool ready = router_stats(served->router)->usable > 0;
    if (csi_is(method, CSI_PROBE))
        return reply_new_message((bytes){probe[ready], ready ? 4 : 2});

    const struct reply *known = served->identity.answers[csi_index(method)];
    bytes name = buffer_bytes(&served->identity.name);
    if (!known || !bytes_same(name, router_plugin(served->router)) ||
        router_plugin_in_question(served->router, loop_now()))
        return NULL;
    router_pin_plugin(served->router, name);
    return reply_copy(known);
}
