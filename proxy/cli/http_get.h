/* One HTTP GET from a command, which goes on while the loop runs. */
#ifndef CLI_HTTP_GET_H
#define CLI_HTTP_GET_H

#include "proxy/base/loop.h"
#include "proxy/net/endpoint.h"

struct http_get {
    bool done, timed_out;
    int status; /* 0 if there was none */
    struct buffer body;
    struct evhttp_connection *connection;
    struct event *timer;
};

void http_get_start(struct http_get *get, const struct endpoint *server, const char *path,
                    router_time timeout);
void http_get_wait(const struct http_get *get);
void http_get_free(struct http_get *get);

#endif
