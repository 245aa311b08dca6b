/* HTTP/1.1 requests to one server, in turn, over one connection that is kept for the next. It
 * follows no redirect, and uses no proxy. */
#ifndef PROXY_NET_HTTP_CLIENT_H
#define PROXY_NET_HTTP_CLIENT_H

#include "proxy/net/http_reader.h"
#include "proxy/net/http_url.h"
#include "proxy/net/https.h"

enum {
    HTTP_MAX_QUEUED = 256,
    HTTP_TIMEOUT_SECONDS = 3,  /* for a whole request, with its time in the queue */
    HTTP_MAX_PAUSE_SECONDS = 5 /* that Retry-After can add */
};

struct http_client;

struct http_request {
    const char *method, *target;
    const char *bearer_token; /* or NULL */
    bytes json;
};

/* Gives the answer, or NULL and the problem; the request may have been carried out even so. It may
 * send more, or free the client. */
typedef void http_answered(void *context, const struct http_answer *answer, const char *problem);

/* Borrows all three. `https` is NULL unless the URL needs it. */
struct http_client *http_client_new(const struct http_url *url, const struct https *https,
                                    const struct endpoint *dns_server);
void http_client_free(struct http_client *client); /* takes NULL; drops requests unanswered */

/* Copies the request, and never answers at once. Returns false if the queue is full. Only a GET
 * is ever sent twice. */
bool http_client_send(struct http_client *client, const struct http_request *request,
                      http_answered *answered, void *context);

#endif
