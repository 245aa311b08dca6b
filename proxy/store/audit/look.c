#include "proxy/store/audit/look.h"

#include "proxy/wire/control.h"
#include "proxy/wire/exact_json.h"
#include "routing/repair/detach.h"

enum {
    MAX_LISTED = 100,
    LONGEST_NAME = 256,
};

static void put(struct look *look, const char *name, json_t *value)
{
    json_object_set_new(look->answer, name, value);
}

/* Some drivers take a node's name for its id. */
static bool was_last_seen_there(const struct look *look)
{
    struct verdict_question question = {.volume = buffer_bytes(&look->volume)};
    return bytes_same(router_verdict(look->auditor->router, loop_now(), &question).holder,
                      buffer_bytes(&look->node));
}

static void on_sight(void *context, const struct audit_sight *sight)
{
    struct look *look = context;
    json_t *holders = json_array();
    bool is_there = false, is_listed = false;
    for (const struct audit_attachment *each = sight->attachments;
         each < sight->attachments + sight->count; each++) {
        if (!bytes_same(each->volume, buffer_bytes(&look->volume)))
            continue;
        is_listed = true;
        is_there |= each->node.size && detach_reaches(buffer_bytes(&look->node), each->node);
        if (each->node.size && json_array_size(holders) < MAX_LISTED)
            json_array_append_new(holders, json_from_text(each->node, LONGEST_NAME));
    }
    if (look->node_may_be_a_name && !is_there && !was_last_seen_there(look))
        put(look, "problem",
            json_string(
                "the orchestrator has no driver's id for the node of that name; give that id"));
    char consent[CONTROL_CONSENT_SIZE];
    put(look, "consent", json_from_text(control_write_consent(&look->consent, consent), SIZE_MAX));
    put(look, "volume", exact_from_bytes(buffer_bytes(&look->volume)));
    put(look, "node", exact_from_bytes(buffer_bytes(&look->node)));
    put(look, "holders", holders);
    put(look, "attached", is_listed ? json_boolean(is_there) : json_null());
    look->done(look);
}

static void replace(struct buffer *text, bytes with)
{
    text->size = 0;
    buffer_add(text, with.data, with.size);
}

/* Returns whether the cluster has that node. */
static bool resolve_node(struct look *look, const struct cluster *cluster)
{
    struct detach_node found = detach_find_node(cluster, buffer_bytes(&look->node));
    if (found.is == DETACH_NODE_AMBIGUOUS)
        put(look, "problem", json_string("several nodes have that name; give the driver's id"));
    look->node_may_be_a_name = found.is == DETACH_NODE_HAS_NO_ID;
    if (found.id.size)
        replace(&look->node, found.id);
    return found.id.size;
}

static bool reaches_any_node(const struct look *look)
{
    return router_traits(look->auditor->router)->whole_volume;
}

static void take_volume(struct look *look, const struct cluster_volume *volume)
{
    json_t *claims = json_array(), *others = json_array();
    for (size_t i = 0; i < volume->claim_count; i++) {
        const struct cluster_claim *claim = &volume->claims[i];
        json_t *list =
            detach_is_opposed_by(claim, buffer_bytes(&look->node), reaches_any_node(look)) ? claims
                                                                                           : others;
        if (json_array_size(list) == MAX_LISTED || (list == others && cluster_claim_waits(claim)))
            continue;
        json_array_append_new(
            list,
            json_pack("{so so}", "holder", json_from_text(claim->holder, LONGEST_NAME), "node",
                      json_from_text(claim->node_name.size ? claim->node_name : claim->node,
                                     LONGEST_NAME)));
    }
    put(look, "claims", claims);
    put(look, "given_up", others);
    replace(&look->volume, volume->id);
}

static void ask_driver(struct look *look)
{
    bytes volume = buffer_bytes(&look->volume);
    driver_query_start(look->auditor->queries, &volume, 1, on_sight, look);
}

static void on_inventory(void *context, struct inventory *inventory, const char *problem)
{
    struct look *look = context;
    const struct cluster *cluster = inventory_cluster(inventory);
    if (cluster) {
        put(look, "volume_known", json_boolean(cluster->volume_count));
        put(look, "node_known", json_boolean(!look->node.size || resolve_node(look, cluster)));
    }
    if (!cluster)
        put(look, "claims_unread", json_from_text(bytes_of(problem), SIZE_MAX));
    else if (cluster->volume_count > 1)
        put(look, "problem", json_string("several volumes have that name; give the driver's id"));
    else if (cluster->volume_count)
        take_volume(look, cluster->volumes);
    look->consent.claims =
        detach_digest_claims(cluster && cluster->volume_count ? cluster->volumes : NULL, !cluster,
                             buffer_bytes(&look->node), reaches_any_node(look));
    inventory_free(inventory);
    look->reading = NULL;
    ask_driver(look);
}

void look_begin(struct look *look, bool wants_claims)
{
    const struct auditor *auditor = look->auditor;
    look->answer = json_object();
    if (wants_claims && auditor->orchestrator)
        look->reading = inventory_find(auditor->orchestrator, router_plugin(auditor->router),
                                       buffer_bytes(&look->volume), on_inventory, look);
    else
        ask_driver(look);
}

void look_clear(struct look *look)
{
    inventory_free(look->reading);
    json_decref(look->answer);
    buffer_free(&look->volume);
    buffer_free(&look->node);
}
