/* Where an HTTP server is. */
#ifndef PROXY_NET_HTTP_URL_H
#define PROXY_NET_HTTP_URL_H

#include "proxy/net/endpoint.h"

struct http_url {
    struct endpoint endpoint;
    char authority[ENDPOINT_NAME_SIZE]; /* for the Host header */
    char name[ENDPOINT_NAME_SIZE + 8];  /* for people */
};

/* unix:///path, http://host[:port] or https://host[:port]. Returns NULL, or what is wrong. */
const char *http_url_parse(struct http_url *url, const char *text);
/* As one segment of a path, or one value in a query. */
void http_url_add_escaped(struct buffer *out, bytes text);

#endif
