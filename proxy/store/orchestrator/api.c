#include "proxy/store/orchestrator/api.h"

#include "proxy/base/loop.h"
#include "proxy/base/memory.h"
#include "proxy/base/text.h"
#include "proxy/net/http_client.h"
#include "proxy/store/orchestrator/token.h"

/* The lanes bound those that are sent. One that is refused ends within the loop's pass. */
struct exchange {
    LIST_ENTRY(exchange) in_api;
    struct api *api;
    api_answered *answered;
    void *context;
    char *token; /* as sent, to keep it out of whatever is quoted from the answer */
    char *refusal;
    struct deferred refuse;
};

struct api {
    struct http_url url;
    struct token token;
    struct https *https;
    struct http_client *lanes[API_LANES];
    LIST_HEAD(, exchange) exchanges;
};

static bool set_url(struct api *api, const struct api_settings *settings, struct buffer *error)
{
    const char *problem = http_url_parse(&api->url, settings->url);
    if (problem) /* The URL is not quoted, as it may hold a password. */
        buffer_format(error, "%s: %s", settings->url_source, problem);
    return !problem;
}

static bool set_token(struct api *api, const struct api_settings *settings, struct buffer *error)
{
    const char *problem;
    if (settings->token_file) {
        if ((problem = token_follow_file(&api->token, settings->token_file))) {
            buffer_add_text(error, "the token file '");
            text_add_plain(error, bytes_of(settings->token_file), 1024);
            buffer_format(error, "': %s", problem);
            return false;
        }
    } else if (settings->token && (problem = token_set(&api->token, bytes_of(settings->token)))) {
        buffer_format(error, "%s: %s", settings->token_source, problem);
        return false;
    }
    const struct endpoint *server = &api->url.endpoint;
    if (!api->token.text || server->scheme != ENDPOINT_TCP || endpoint_is_loopback(server) ||
        settings->allow_plaintext_token)
        return true;
    buffer_format(error, "%s: http:// off loopback would expose the token; use https://",
                  settings->url_source);
    return false;
}

struct api *api_new(void)
{
    return memory_zeroed(sizeof(struct api));
}

bool api_open(struct api *api, const struct api_settings *settings,
              const struct endpoint *dns_server, struct buffer *error)
{
    if (!set_url(api, settings, error) || !set_token(api, settings, error) ||
        (api->url.endpoint.scheme == ENDPOINT_TLS &&
         !(api->https = https_open(&settings->https, error)))) {
        token_free(&api->token);
        return false;
    }
    for (size_t i = 0; i < API_LANES; i++)
        api->lanes[i] = http_client_new(&api->url, api->https, dns_server);
    return true;
}

static void free_exchange(struct exchange *exchange)
{
    LIST_REMOVE(exchange, in_api);
    loop_cancel(&exchange->refuse);
    free(exchange->token);
    free(exchange->refusal);
    free(exchange);
}

void api_close(struct api *api)
{
    if (!api)
        return;
    for (size_t i = 0; i < API_LANES; i++)
        http_client_free(api->lanes[i]);
    for (struct exchange *exchange = LIST_FIRST(&api->exchanges), *next; exchange;
         exchange = next) {
        next = LIST_NEXT(exchange, in_api);
        free_exchange(exchange);
    }
    https_close(api->https);
    token_free(&api->token);
    free(api);
}

static void on_answer(void *context, const struct http_answer *http, const char *problem)
{
    struct exchange *exchange = context;
    struct api *api = exchange->api;
    struct buffer words = {0};
    struct api_answer answer;
    if (http) {
        answer = api_answer_of(http->status, buffer_bytes(&http->body), exchange->token);
        answer.date = http->date;
        answer.asks_to_retry = http_answer_asks_to_wait(http);
        answer.next_token = buffer_bytes(&http->next_token);
    } else {
        if (!exchange->refusal) {
            text_add_plain(&words, bytes_of(api->url.name), sizeof api->url.name);
            buffer_add_text(&words, ": ");
        }
        buffer_add_text(&words, problem);
        answer = (struct api_answer){.problem = buffer_text(&words)};
    }
    if (answer.status == 401 || answer.status == 403)
        token_refresh(&api->token);

    struct exchange ended = *exchange;
    exchange->token = NULL;
    free_exchange(exchange);
    ended.answered(ended.context, &answer);
    json_decref(answer.json);
    free(ended.token);
    buffer_free(&words);
}

static void on_refused(struct deferred *deferred)
{
    struct exchange *exchange = CONTAINER_OF(deferred, struct exchange, refuse);
    on_answer(exchange, NULL, exchange->refusal);
}

static struct exchange *new_exchange(struct api *api, api_answered *answered, void *context)
{
    struct exchange *exchange = memory_allocate(sizeof *exchange);
    *exchange = (struct exchange){
        .api = api, .answered = answered, .context = context, .refuse.run = on_refused};
    LIST_INSERT_HEAD(&api->exchanges, exchange, in_api);
    return exchange;
}

static void refuse(struct exchange *exchange, const char *problem)
{
    exchange->refusal = memory_copy_text(problem);
    loop_defer(&exchange->refuse);
}

void api_refuse(struct api *api, const char *problem, api_answered *answered, void *context)
{
    refuse(new_exchange(api, answered, context), problem);
}

void api_send(struct api *api, enum api_lane lane, struct api_request *request,
              api_answered *answered, void *context)
{
    struct exchange *exchange = new_exchange(api, answered, context);
    exchange->token = api->token.text ? memory_copy_text(api->token.text) : NULL;
    struct buffer body = {0};
    if (request->body)
        json_write(&body, request->body);
    struct http_request http = {request->method, buffer_text(&request->target), exchange->token,
                                buffer_bytes(&body)};
    if (!api->lanes[lane])
        refuse(exchange, "its settings do not work yet");
    else if (!http_client_send(api->lanes[lane], &http, on_answer, exchange))
        refuse(exchange, "too many requests are waiting for the orchestrator");
    buffer_free(&body);
    buffer_free(&request->target);
    request->body = NULL;
}
