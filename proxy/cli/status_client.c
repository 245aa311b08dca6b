#include "proxy/cli/status_client.h"

#include "proxy/cli/http_get.h"

#define DEFAULT_TIMEOUT (3 * ROUTER_SECOND)

static bool is_status(const json_t *status)
{
    return json_text_at(status, "version").data && json_text_at(status, "health").data &&
           json_text_at(status, "summary").data &&
           json_is_array(json_object_get(status, "replicas"));
}

json_t *status_client_ask(struct options *options, struct buffer *error)
{
    struct http_get answer = {0};
    json_t *status = NULL;
    const char *problem = endpoint_resolve_now(&options->health_listen);
    if (!problem) {
        http_get_start(&answer, &options->health_listen, options->all ? "/status?all" : "/status",
                       options->timeout ? options->timeout : DEFAULT_TIMEOUT);
        http_get_wait(&answer);
        status = json_read(buffer_bytes(&answer.body));
        http_get_free(&answer);
    }
    if (is_status(status))
        return status;

    if (!problem)
        problem = answer.timed_out ? "no answer within --timeout"
                  : answer.status  ? "something else answers there"
                                   : "the connection was refused or closed";
    buffer_format(error, "cannot reach csimux at %s: %s",
                  endpoint_host_port(&options->health_listen), problem);
    json_decref(status);
    return NULL;
}
