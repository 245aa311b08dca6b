#include "proxy/core/served_identity.h"

#include "proxy/store/state/identity_file.h"

static void encode(struct buffer *out, const void *identity)
{
    identity_file_encode(out, identity);
}

void served_identity_start(struct served_identity *served, struct router *router,
                           const char *state_dir)
{
    *served = (struct served_identity){
        .router = router, .file = {state_dir, IDENTITY_FILE, encode, .subject = &served->identity}};
    if (state_dir)
        identity_file_load(state_dir, &served->identity);
    if (served->identity.answers[CSI_PLUGIN_INFO])
        router_pin_plugin(router, buffer_bytes(&served->identity.name));
}

void served_identity_stop(struct served_identity *served)
{
    saved_file_close(&served->file);
    identity_clear(&served->identity);
}

/* During a rolling upgrade the replicas differ, and the active one's answers are the true ones. */
void served_identity_offer(struct served_identity *served, const struct identity *identity,
                           const struct router_replica_view *from)
{
    if (!from->foreign && identity_merge(&served->identity, identity, from->active))
        saved_file_changed(&served->file);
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
