#include "proxy/core/look.h"

#include "proxy/base/memory.h"
#include "proxy/core/clients/answer.h"
#include "proxy/wire/control.h"
#include "proxy/wire/exact_json.h"

enum {
    MAX_LOOKS = 64,
    MAX_LISTED = 100,
    LONGEST_NAME = 256,
};

struct look {
    LIST_ENTRY(look) in_core;
    struct core *core;
    struct client_stream *stream; /* NULL once the operator has left */
    struct buffer volume, node;
    json_t *answer;
};

static void look_free(struct look *look)
{
    if (look->stream)
        look->stream->awaited_at = NULL;
    LIST_REMOVE(look, in_core);
    look->core->look_count--;
    json_decref(look->answer);
    buffer_free(&look->volume);
    buffer_free(&look->node);
    free(look);
}

static void put(struct look *look, const char *name, json_t *value)
{
    json_object_set_new(look->answer, name, value);
}

static void on_sight(void *context, const struct audit_sight *sight)
{
    struct look *look = context;
    json_t *holders = json_array();
    bool is_there = false;
    for (size_t i = 0; i < sight->count; i++) {
        is_there |=
            !look->node.size || bytes_same(sight->attachments[i].node, buffer_bytes(&look->node));
        if (i < MAX_LISTED)
            json_array_append_new(holders,
                                  json_from_text(sight->attachments[i].node, LONGEST_NAME));
    }
    put(look, "volume", exact_from_bytes(buffer_bytes(&look->volume)));
    put(look, "node", exact_from_bytes(buffer_bytes(&look->node)));
    put(look, "holders", holders);
    put(look, "attached",
        sight->result == AUDIT_DRIVER_TOLD ? json_boolean(is_there) : json_null());
    if (look->stream)
        answer_without_report(look->stream, control_new_reply(json_incref(look->answer)));
    look_free(look);
}

static void replace(struct buffer *text, bytes with)
{
    text->size = 0;
    buffer_add(text, with.data, with.size);
}

/* An id comes before a name. Returns whether the cluster has that node. */
static bool resolve_node(struct look *look, const struct cluster *cluster)
{
    if (cluster_find_node(cluster, buffer_bytes(&look->node)))
        return true;
    const struct cluster_node *found = NULL;
    for (const struct cluster_node *node = cluster->nodes;
         node < cluster->nodes + cluster->node_count; node++) {
        if (!bytes_same(node->name, buffer_bytes(&look->node)))
            continue;
        if (found && !bytes_same(found->id, node->id))
            put(look, "problem", json_string("several nodes have that name; give the driver's id"));
        found = node;
    }
    if (found)
        replace(&look->node, found->id);
    return found != NULL;
}

static void take_volume(struct look *look, const struct cluster_volume *volume)
{
    json_t *claims = json_array();
    for (size_t i = 0; i < volume->claim_count && i < MAX_LISTED; i++) {
        const struct cluster_claim *claim = &volume->claims[i];
        json_array_append_new(
            claims,
            json_pack("{so so}", "holder", json_from_text(claim->holder, LONGEST_NAME), "node",
                      json_from_text(claim->node_name.size ? claim->node_name : claim->node,
                                     LONGEST_NAME)));
    }
    put(look, "claims", claims);
    replace(&look->volume, volume->id);
}

static void ask_driver(struct look *look)
{
    driver_query_start(&look->core->queries, buffer_bytes(&look->volume), NULL, on_sight, look);
}

static void on_inventory(void *context, struct inventory *inventory, const char *problem)
{
    struct look *look = context;
    const struct cluster *cluster = inventory ? inventory_cluster(inventory) : NULL;
    if (!cluster)
        put(look, "claims_unread", json_from_text(bytes_of(problem), SIZE_MAX));
    else if (cluster->volume_count > 1)
        put(look, "problem", json_string("several volumes have that name; give the driver's id"));
    else if (cluster->volume_count)
        take_volume(look, cluster->volumes);
    if (cluster) {
        put(look, "volume_known", json_boolean(cluster->volume_count));
        put(look, "node_known", json_boolean(!look->node.size || resolve_node(look, cluster)));
    }
    inventory_free(inventory);
    ask_driver(look);
}

bool look_start(struct core *core, struct client_stream *stream)
{
    if (core->look_count == MAX_LOOKS) {
        client_stream_refuse(stream, GRPC_UNAVAILABLE,
                             "overloaded: 64 other detach commands are waiting");
        return true;
    }
    struct look *look = memory_allocate(sizeof *look);
    *look = (struct look){.core = core, .answer = json_object()};
    LIST_INSERT_HEAD(&core->looks, look, in_core);
    core->look_count++;
    if (!control_read_subject(stream->request, &look->volume, &look->node)) {
        look_free(look);
        return false;
    }
    bool wants_claims = bytes_are(buffer_bytes(&stream->request->path), CONTROL_LOOK);
    look->stream = stream;
    stream->awaited_at = &look->stream;
    client_stream_stop_reading(stream);
    if (wants_claims && core->ledger.orchestrator)
        inventory_read(core->ledger.orchestrator, router_plugin(core->router),
                       buffer_bytes(&look->volume), on_inventory, look);
    else
        ask_driver(look);
    return true;
}

void looks_free(struct core *core)
{
    for (struct look *look = LIST_FIRST(&core->looks), *next; look; look = next) {
        next = LIST_NEXT(look, in_core);
        look_free(look);
    }
}
