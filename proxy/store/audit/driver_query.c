#include "proxy/store/audit/driver_query.h"

#include "proxy/base/loop.h"
#include "proxy/base/memory.h"
#include "proxy/wire/csi_volumes.h"
#include "proxy/wire/grpc.h"
#include "proxy/wire/headers.h"

#define CALL_TIMEOUT (120 * ROUTER_SECOND)
enum {
    PAGE_SIZE = 500, /* the most that some drivers take */
    MAX_PAGES = 10000,
    MAX_RESTARTS = 2,
    MAX_GETS = 8,         /* in place of a listing */
    MAX_FOUND = 64 << 20, /* bytes */
};

struct driver_query {
    LIST_ENTRY(driver_query) in_queries;
    struct driver_queries *queries;
    driver_query_done *done;
    void *context;
    struct deferred step;
    struct router_caller *caller;

    const struct csi_method *method;
    struct buffer to_get; /* a header list of ids, for ControllerGetVolume */
    size_t position;      /* in that */
    bytes getting;
    struct buffer token;
    size_t pages, restarts;

    struct reply *reply;
    struct buffer found; /* a header list of volumes and nodes */
    struct buffer problem;
    bool is_blind;
};

/* Some drivers forget one listing's tokens when another begins, so the oldest goes alone. */
static struct driver_query *next_to_list(const struct driver_queries *queries)
{
    struct driver_query *query, *oldest = NULL;
    LIST_FOREACH (query, &queries->all, in_queries)
        oldest = csi_is(query->method, CSI_LIST_VOLUMES) ? query : oldest;
    return oldest;
}

static void finish(struct driver_query *query)
{
    struct buffer attachments = {0};
    struct header pair;
    for (size_t at = 0; !query->problem.size && headers_next(&query->found, &at, &pair);)
        buffer_add(&attachments, &(struct audit_attachment){pair.name, pair.value},
                   sizeof(struct audit_attachment));
    struct audit_sight sight = {
        .result = query->problem.size ? AUDIT_DRIVER_FAILED
                  : query->is_blind   ? AUDIT_DRIVER_BLIND
                                      : AUDIT_DRIVER_TOLD,
        .is_listing = !query->is_blind && csi_is(query->method, CSI_LIST_VOLUMES),
        .problem = query->problem.size ? buffer_text(&query->problem) : NULL,
        .attachments = (const struct audit_attachment *)attachments.data,
        .count = attachments.size / sizeof(struct audit_attachment),
    };
    LIST_REMOVE(query, in_queries);
    loop_cancel(&query->step);
    struct driver_query *next = next_to_list(query->queries);
    if (next && !next->caller)
        loop_defer(&next->step);
    query->done(query->context, &sight);
    buffer_free(&attachments);
    buffer_free(&query->to_get);
    buffer_free(&query->token);
    buffer_free(&query->found);
    buffer_free(&query->problem);
    reply_drop(query->reply);
    free(query);
}

static void note_attachment(void *context, bytes volume, bytes node)
{
    struct driver_query *query = context;
    volume = query->getting.size ? query->getting : volume;
    if (query->problem.size)
        return;
    headers_add(&query->found, (struct header){volume, node.size ? node : bytes_of(""), false});
    if (query->found.size > MAX_FOUND)
        buffer_add_text(&query->problem, "the driver's list is over 64 MiB");
}

/* The driver's own message is left out, as it is everywhere. Returns whether there is more to ask.
 */
static bool take_reply(struct driver_query *query)
{
    const struct reply *reply = query->reply;
    bool is_list = csi_is(query->method, CSI_LIST_VOLUMES);
    if (is_list && reply->code == GRPC_ABORTED && query->token.size &&
        query->restarts++ < MAX_RESTARTS) {
        query->found.size = query->token.size = 0; /* some tokens are good on one replica only */
        return true;
    }
    bytes message;
    query->token.size = 0;
    if (reply->code != GRPC_OK) {
        if (is_list || reply->code != GRPC_NOT_FOUND)
            buffer_format(&query->problem, "the driver answered %s with %s", query->method->name,
                          grpc_code_name(reply->code));
    } else if (!grpc_single_message(buffer_bytes(&reply->body), &message) ||
               !(is_list ? csi_read_volume_page(message, note_attachment, query, &query->token)
                         : csi_read_volume(message, note_attachment, query))) {
        buffer_format(&query->problem, "the driver's answer to %s cannot be read",
                      query->method->name);
    } else if (is_list && !query->problem.size && ++query->pages > MAX_PAGES) {
        buffer_add_text(&query->problem, "the driver's list is over 10,000 pages");
    }
    return !is_list || query->token.size;
}

/* Returns false if there is nothing left to ask. */
static bool ask(struct driver_query *query)
{
    struct header next = {0};
    if (csi_is(query->method, CSI_GET_VOLUME) &&
        !headers_next(&query->to_get, &query->position, &next))
        return false;
    query->getting = next.name;
    struct request *request = request_new(query->method);
    if (query->getting.size)
        csi_write_get_volume(&request->body, query->getting);
    else
        csi_write_list_volumes(&request->body, PAGE_SIZE, buffer_bytes(&query->token));
    request->complete = request->is_own = true;
    router_submit(query->queries->router, loop_now(),
                  &(struct router_request){
                      .kind = ROUTER_READ, .deadline = loop_now() + CALL_TIMEOUT, .user = request},
                  query, &query->caller);
    return true;
}

static void step(struct deferred *deferred)
{
    struct driver_query *query = CONTAINER_OF(deferred, struct driver_query, step);
    if (csi_is(query->method, CSI_LIST_VOLUMES) && !query->queries->are_over &&
        query != next_to_list(query->queries))
        return;
    bool has_more = !query->is_blind && (!query->reply || take_reply(query));
    reply_drop(query->reply);
    query->reply = NULL;
    if (query->queries->are_over && has_more && !query->problem.size)
        buffer_add_text(&query->problem, "this csimux is stopping");
    if (query->problem.size || !has_more || !ask(query))
        finish(query);
}

static void choose_method(struct driver_query *query, size_t count)
{
    const struct reply *answer = query->queries->identity->answers[CSI_CONTROLLER_CAPABILITIES];
    bytes message = {0};
    if (answer)
        grpc_single_message(buffer_bytes(&answer->body), &message);
    else
        buffer_add_text(&query->problem, "no replica has said yet what the driver can do");
    struct csi_reporting can = csi_read_reporting(message);
    query->is_blind = !can.published_nodes || (!can.list && !can.get);
    query->method = &csi_methods[can.get && (count <= MAX_GETS || !can.list) ? CSI_GET_VOLUME
                                                                             : CSI_LIST_VOLUMES];
}

void driver_query_start(struct driver_queries *queries, const bytes *volumes, size_t count,
                        driver_query_done *done, void *context)
{
    struct driver_query *query = memory_allocate(sizeof *query);
    *query = (struct driver_query){
        .queries = queries, .done = done, .context = context, .step.run = step};
    choose_method(query, count);
    for (size_t i = 0; csi_is(query->method, CSI_GET_VOLUME) && i < count; i++)
        headers_add(&query->to_get, (struct header){volumes[i], bytes_of(""), false});
    LIST_INSERT_HEAD(&queries->all, query, in_queries);
    loop_defer(&query->step);
}

void driver_queries_stop(struct driver_queries *queries)
{
    queries->are_over = true;
    for (struct driver_query *query = LIST_FIRST(&queries->all), *next; query; query = next) {
        next = LIST_NEXT(query, in_queries);
        step(&query->step);
    }
}

void driver_query_answered(void *caller, struct reply *reply)
{
    struct driver_query *query = caller;
    query->reply = reply_hold(reply);
    loop_defer(&query->step);
}

void driver_query_failed(void *caller, const char *cause)
{
    struct driver_query *query = caller;
    buffer_format(&query->problem, "%s failed: %s", query->method->name, cause);
    loop_defer(&query->step);
}
