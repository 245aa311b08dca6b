#include "proxy/wire/identity.h"

#include "proxy/wire/grpc.h"

bool identity_learn(struct identity *identity, size_t method, const struct reply *reply)
{
    bytes message = {0};
    bool ok = reply->code == GRPC_OK;
    if (ok ? !grpc_single_message(buffer_bytes(&reply->body), &message)
           : reply->code != GRPC_UNIMPLEMENTED)
        return false;
    if (message.size > MAX_IDENTITY_ANSWER)
        return false;

    if (method == CSI_PLUGIN_INFO) {
        struct buffer name = {0}, version = {0};
        if (ok && !csi_read_plugin_info(message, &name, &version))
            return false;
        if (!bytes_same(buffer_bytes(&name), buffer_bytes(&identity->name)))
            identity_clear(identity); /* the capabilities were another plugin's */
        buffer_free(&identity->name);
        buffer_free(&identity->version);
        identity->name = name;
        identity->version = version;
    }
    reply_drop(identity->answers[method]);
    identity->answers[method] =
        ok ? reply_new_message(message)
           : reply_new_error(GRPC_UNIMPLEMENTED, "the plugin does not implement this method");
    return true;
}

static bool same_answer(const struct reply *a, const struct reply *b)
{
    return a->code == b->code && bytes_same(buffer_bytes(&a->body), buffer_bytes(&b->body));
}

bool identity_merge(struct identity *to, const struct identity *from, bool replace)
{
    replace = replace || !bytes_same(buffer_bytes(&to->name), buffer_bytes(&from->name));
    bool changed = false;
    for (size_t method = 0; method < IDENTITY_METHODS; method++) {
        const struct reply *known = to->answers[method], *offered = from->answers[method];
        if (offered && (!known || (replace && !same_answer(known, offered))))
            changed |= identity_learn(to, method, offered);
    }
    return changed;
}

void identity_clear(struct identity *identity)
{
    for (size_t method = 0; method < IDENTITY_METHODS; method++)
        reply_drop(identity->answers[method]);
    buffer_free(&identity->name);
    buffer_free(&identity->version);
    *identity = (struct identity){0};
}
