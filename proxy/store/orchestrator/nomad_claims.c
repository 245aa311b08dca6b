#include "proxy/store/orchestrator/nomad_claims.h"

#include "proxy/base/memory.h"
#include "proxy/base/text.h"
#include "routing/repair/claims.h"

struct reading {
    struct survey *survey;
    struct draft_volume *volume;
    const struct api_answer *answer;
    json_t *counted; /* the allocations' ids, as keys */
};

/* `nomad volume detach` names no allocation, and Nomad refuses it for that. */
static void add_release_command(struct buffer *command, const struct reading *reading)
{
    bytes region = reading->survey->subject.region;
    buffer_add_text(command, "nomad system gc");
    if (region.size) {
        buffer_add_text(command, " -region=");
        text_add_shell(command, region);
    }
}

static void add_claim(const struct reading *reading, bytes node_key, struct cluster_claim claim)
{
    const struct draft_node *node = draft_find_node(&reading->survey->draft, node_key);
    if (node) {
        claim.node = claim.node.size ? claim.node : node->id.size ? node->id : node->id_of_lost;
        claim.node_name = node->name;
    }
    struct buffer command = {0};
    if (claim.trouble && !claim.is_in_use)
        add_release_command(&command, reading);
    claim.release_command = buffer_bytes(&command);
    draft_add_claim(&reading->survey->draft, reading->volume, claim);
    buffer_free(&command);
}

/* Until its disk is there, an allocation's tasks have only been received. */
static bool has_begun_a_task(const json_t *allocation)
{
    json_t *tasks = json_object_get(allocation, "TaskStates");
    for (void *at = json_object_iter(tasks); at; at = json_object_iter_next(tasks, at)) {
        const json_t *events = json_object_get(json_object_iter_value(at), "Events");
        for (size_t i = 0; i < json_array_size(events); i++) {
            if (!bytes_are(json_text_at(json_array_get(events, i), "Type"), "Received"))
                return true;
        }
    }
    return false;
}

static enum claim_status read_status(bytes word)
{
    static const struct {
        const char *word;
        enum claim_status status;
    } STATUSES[] = {{"pending", CLAIM_PENDING}, {"running", CLAIM_RUNNING},
                    {"complete", CLAIM_ENDED},  {"failed", CLAIM_ENDED},
                    {"lost", CLAIM_NODE_LOST},  {"unknown", CLAIM_DISCONNECTED}};
    for (size_t i = 0; i < COUNT_OF(STATUSES); i++) {
        if (bytes_are(word, STATUSES[i].word))
            return STATUSES[i].status;
    }
    return CLAIM_OTHER_STATUS;
}

static bool add_allocation(const struct reading *reading, const json_t *allocation)
{
    bytes id = json_text_at(allocation, "ID"), node = json_text_at(allocation, "NodeID");
    bytes status = json_text_at(allocation, "ClientStatus");
    bytes desired = json_text_at(allocation, "DesiredStatus");
    if (!id.size || !node.size || !status.size || !desired.size)
        return false;
    json_object_set_new(reading->counted, (const char *)id.data, json_null());
    struct cluster_claim claim = claim_of_allocation(
        (struct claim_allocation){.status = read_status(status),
                                  .is_meant_to_run = bytes_are(desired, "run"),
                                  .has_begun_a_task = has_begun_a_task(allocation),
                                  .node_is_gone = !draft_find_node(&reading->survey->draft, node),
                                  .changed =
                                      json_integer_at(allocation, "ModifyTime") / 1000000000},
        reading->answer->date);
    claim.node_name = json_text_at(allocation, "NodeName");
    claim.holder = json_text_at(allocation, "JobID");
    add_claim(reading, node, claim);
    return true;
}

/* A map's keys are allocations. One that is not also listed has been collected. */
static bool add_unlisted(const struct reading *reading, const char *key, bool is_required)
{
    json_t *map = json_object_get(reading->answer->json, key);
    for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at)) {
        const char *id = json_object_iter_key(at);
        const json_t *entry = json_object_iter_value(at);
        if (json_object_get(reading->counted, id))
            continue;
        json_object_set_new(reading->counted, id, json_null());
        struct cluster_claim claim = claim_of_allocation(
            (struct claim_allocation){.status = CLAIM_COLLECTED}, reading->answer->date);
        claim.node = json_text_at(entry, "ExternalNodeID");
        claim.holder = bytes_of(id);
        add_claim(reading, json_text_at(entry, "NodeID"), claim);
    }
    return map ? json_is_object(map) || json_is_null(map) : !is_required;
}

struct draft_node *nomad_node_to_ask_about(const struct draft *draft, const json_t *volume)
{
    const json_t *allocations = json_object_get(volume, "Allocations");
    for (size_t i = 0; i < json_array_size(allocations); i++) {
        const json_t *allocation = json_array_get(allocations, i);
        enum claim_status status = read_status(json_text_at(allocation, "ClientStatus"));
        struct draft_node *node = draft_find_node(draft, json_text_at(allocation, "NodeID"));
        if ((status == CLAIM_NODE_LOST || status == CLAIM_DISCONNECTED) && node && !node->id.size &&
            !node->was_asked_about)
            return node;
    }
    return NULL;
}

bool nomad_add_claims(struct survey *survey, struct draft_volume *volume,
                      const struct api_answer *answer)
{
    /* Only some versions show these. They come first, as they name the node. */
    static const char *const CLAIM_MAPS[] = {"ReadClaims", "WriteClaims", "PastClaims"};
    struct reading reading = {survey, volume, answer, json_object()};
    const json_t *allocations = json_object_get(answer->json, "Allocations");
    bool understood = json_is_array(allocations) || json_is_null(allocations);
    for (size_t i = 0; understood && i < json_array_size(allocations); i++)
        understood = add_allocation(&reading, json_array_get(allocations, i));
    for (size_t i = 0; understood && i < COUNT_OF(CLAIM_MAPS); i++)
        understood = add_unlisted(&reading, CLAIM_MAPS[i], false);
    understood = understood && add_unlisted(&reading, "ReadAllocs", true) &&
                 add_unlisted(&reading, "WriteAllocs", true);
    json_decref(reading.counted);
    return understood;
}
