#include "proxy/store/orchestrator/nomad.h"

#include "proxy/store/orchestrator/discover.h"
#include "proxy/store/orchestrator/names.h"

#include <inttypes.h>

#define PREFIX "csimux/"

/* A dot becomes '~'. Any other name gets a digest, after a slash that those names never have. */
static void add_default_name(struct buffer *out, bytes plugin)
{
    buffer_add_text(out, PREFIX);
    if (!name_is_made_of(plugin, NAME_MIXED ".", 128 - strlen(PREFIX))) {
        name_add_digest(out, plugin, "/");
        return;
    }
    for (size_t i = 0; i < plugin.size; i++)
        buffer_add_char(out, (char)(plugin.data[i] == '.' ? '~' : plugin.data[i]));
}

/* With no `stale` in the query, the leader answers. */
static struct api_request request_for(const char *method, const char *kind, bytes name,
                                      const struct record_address *address)
{
    struct api_request request = {.method = method};
    buffer_format(&request.target, "/v1/%s/%.*s?namespace=%s%s%s", kind, (int)name.size, name.data,
                  address->namespace, address->region[0] ? "&region=" : "", address->region);
    return request;
}

/* Nomad often gives the same answer to a token that it does not know as to one that lacks a rule.
 */
bool nomad_explain(const struct api_answer *answer, struct buffer *reason)
{
    if (answer->status != 401 && answer->status != 403) {
        api_answer_explain(answer, "Nomad", reason);
        return false;
    }
    if (!answer->token) {
        buffer_add_text(reason, "Nomad needs a token, with ");
        return true;
    }
    bool denied = answer->status == 403 && api_answer_says(answer, "Permission denied");
    buffer_add_text(reason, denied ? "Nomad's token is not accepted, or lacks "
                                   : "Nomad's token is not accepted: it is unknown, has expired, "
                                     "or is of an allocation that has ended");
    return denied;
}

static enum record_outcome fail(const struct record_address *address, const char *capability,
                                const struct api_answer *answer, struct buffer *reason)
{
    if (nomad_explain(answer, reason))
        buffer_format(reason,
                      "the ACL rule namespace \"%s\" { variables { path \"%s\" "
                      "{ capabilities = [\"%s\"] } } }",
                      address->namespace, address->name, capability);
    return RECORD_FAILED;
}

static bool is_about_the_variable(const struct record_address *address, const json_t *json)
{
    return bytes_are(json_text_at(json, "Path"), address->name) &&
           bytes_are(json_text_at(json, "Namespace"), address->namespace);
}

static bool holds_the_variable(const struct record_address *address,
                               const struct api_answer *answer)
{
    return answer->status == 200 && is_about_the_variable(address, answer->json) &&
           json_integer_at(answer->json, "ModifyIndex") > 0;
}

static bytes record_in(const json_t *variable)
{
    return json_text_at(json_object_get(variable, "Items"), RECORD_KEY);
}

static struct api_request read_variable(const struct record_address *address)
{
    return request_for("GET", "var", bytes_of(address->name), address);
}

static enum record_outcome judge_read(const struct record_address *address,
                                      const struct api_answer *answer, struct buffer *reason)
{
    if (answer->status == 404 && bytes_are(answer->body, "variable not found"))
        return RECORD_ABSENT;
    if (!holds_the_variable(address, answer))
        return fail(address, "read", answer, reason);
    if (record_in(answer->json).data)
        return RECORD_HELD;
    buffer_format(reason,
                  "the Nomad variable %s is not csimux's, having no item " RECORD_KEY
                  "; choose another with --ledger",
                  address->name);
    return RECORD_FAILED;
}

static struct api_request write_variable(const struct record_address *address,
                                         const json_t *variable, bytes record)
{
    struct api_request request = request_for("PUT", "var", bytes_of(address->name), address);
    buffer_format(&request.target, "&cas=%" PRId64, json_integer_at(variable, "ModifyIndex"));
    json_t *items = variable ? json_deep_copy(json_object_get(variable, "Items")) : json_object();
    json_object_set_new(items, RECORD_KEY, json_stringn((const char *)record.data, record.size));
    request.body = json_pack("{ss ss so}", "Namespace", address->namespace, "Path", address->name,
                             "Items", items);
    return request;
}

static enum record_outcome judge_write(const struct record_address *address, const json_t *variable,
                                       const struct api_answer *answer, struct buffer *reason)
{
    if (holds_the_variable(address, answer) && record_in(answer->json).data)
        return RECORD_HELD;
    if (answer->status == 409 && is_about_the_variable(address, answer->json))
        return RECORD_CONFLICT;
    return fail(address, "write", answer, reason);
}

/* An allocation is found by its id alone, whatever its namespace. */
static struct api_request ask_place(const struct record_address *address, const struct place *place)
{
    return request_for("GET", "allocation", place->id, address);
}

static enum router_place judge_place(const struct place *place, const struct api_answer *answer,
                                     struct buffer *problem)
{
    static const char PERMISSION[] = "the capability \"read-job\" in the allocation's namespace";
    if (answer->status == 200 && bytes_same(json_text_at(answer->json, "ID"), place->id)) {
        /* The servers set "lost" and "unknown" by themselves, while the task may run on. */
        bytes status = json_text_at(answer->json, "ClientStatus");
        if (bytes_are(status, "complete") || bytes_are(status, "failed"))
            return ROUTER_PLACE_ENDED;
        if (status.size)
            return ROUTER_PLACE_PRESENT;
    }
    /* The second comes with HTTP 500, for an allocation that the token may not see. */
    if (api_answer_says(answer, "alloc not found") || api_answer_says(answer, "Unknown allocation"))
        buffer_format(problem, "Nomad has no such allocation, or its token lacks %s", PERMISSION);
    else if (nomad_explain(answer, problem))
        buffer_add_text(problem, PERMISSION);
    return ROUTER_PLACE_UNKNOWN;
}

static bytes node_in_doubt(const struct api_answer *answer)
{
    bytes status = json_text_at(answer->json, "ClientStatus");
    bytes node = json_text_at(answer->json, "NodeID");
    bool is_given_up = bytes_are(status, "lost") || bytes_are(status, "unknown");
    return is_given_up && name_is_uuid(node) ? node : (bytes){0};
}

static struct api_request ask_node(const struct record_address *address, bytes node)
{
    return request_for("GET", "node", node, address);
}

/* A purge is an operator's word that the machine is gone, and leaves its allocations listed. The
 * collector drops a node that is merely down too, but its allocations first. That is why the node
 * of one that is no longer listed is never asked about. */
static bool node_is_gone(const struct api_answer *answer, struct buffer *problem)
{
    if (answer->status == 404 && bytes_are(answer->body, "node not found"))
        return true;
    if (answer->status != 200 && nomad_explain(answer, problem))
        buffer_add_text(problem, "the ACL rule node { policy = \"read\" }");
    return false;
}

static struct api_request ask_lost_nodes(const struct record_address *address)
{
    struct api_request request = {.method = "GET"};
    buffer_format(&request.target, "/v1/nodes?per_page=500&filter=Status%%3D%%3Ddown%s%s",
                  address->region[0] ? "&region=" : "", address->region);
    return request;
}

const struct dialect NOMAD_DIALECT = {
    .kind = ORCHESTRATOR_NOMAD,
    .configure = discover_nomad,
    .add_default_name = add_default_name,
    .history_suffix = "/history",
    .read = read_variable,
    .judge_read = judge_read,
    .record_in = record_in,
    .write = write_variable,
    .judge_write = judge_write,
    .ask_place = ask_place,
    .judge_place = judge_place,
    .node_in_doubt = node_in_doubt,
    .ask_node = ask_node,
    .node_is_gone = node_is_gone,
    .ask_lost_nodes = ask_lost_nodes,
};
