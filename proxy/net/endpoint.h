/* Endpoints as people write them, and the socket addresses that they stand for. */
#ifndef PROXY_NET_ENDPOINT_H
#define PROXY_NET_ENDPOINT_H

#include "proxy/base/buffer.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    ENDPOINT_HOST_SIZE = 256,
    ENDPOINT_NAME_SIZE = 272
};

enum endpoint_scheme {
    ENDPOINT_UNIX,
    ENDPOINT_TCP,
    ENDPOINT_TLS
};

struct endpoint {
    enum endpoint_scheme scheme;
    char name[ENDPOINT_NAME_SIZE]; /* canonical: equal endpoints have equal names */
    char host[ENDPOINT_HOST_SIZE]; /* as written, without brackets; empty for unix */
    uint16_t port;
    bool is_every_address;  /* no host was given: it is dialled as 0.0.0.0, and takes IPv6 too */
    socklen_t address_size; /* 0 while `host` is a name that has not been resolved */
    union {
        struct sockaddr any;
        struct sockaddr_un un;
        struct sockaddr_in in;
        struct sockaddr_in6 in6;
    } address;
};

struct endpoint_list {
    struct endpoint *items;
    size_t count;
};

/* Both return NULL, or what is wrong and what would be right. With `listening`, port 0 and an
 * empty host (every address) are allowed. */
const char *endpoint_parse(struct endpoint *endpoint, bytes text, bool listening);
const char *endpoint_parse_host_port(struct endpoint *endpoint, bytes text, bool listening);
/* Returns NULL, or why these flags do not let csimux use the endpoint. */
const char *endpoint_check_security(const struct endpoint *endpoint, bool allow_plaintext,
                                    bool has_certificates);

/* Sets the IP address, and the name with it. The host and port stay. */
void endpoint_set_address(struct endpoint *endpoint, const struct sockaddr *address);
/* Blocks, so it is only for start-up and for the client commands. Returns NULL or the problem. */
const char *endpoint_resolve_now(struct endpoint *endpoint);
bool endpoint_is_loopback(const struct endpoint *endpoint);
/* The name of a network endpoint without its scheme. */
const char *endpoint_host_port(const struct endpoint *endpoint);

void endpoint_list_add(struct endpoint_list *list, const struct endpoint *endpoint);
bool endpoint_list_has(const struct endpoint_list *list, const char *name);
void endpoint_list_free(struct endpoint_list *list);

#endif
