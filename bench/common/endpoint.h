// An endpoint as csimux spells it, resolved to one socket address.
#pragma once

#include <netdb.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

struct endpoint {
    const char *text;
    bool tls;
    char host[NI_MAXHOST]; // empty for a unix socket
    socklen_t length;
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address;
};

// NULL stands for $CSI_ENDPOINT. Exits with a usage error that names the flag.
void endpoint_parse(struct endpoint *endpoint, const char *flag, const char *text);

bool endpoint_is_unix(const struct endpoint *endpoint);
bool endpoint_is_loopback(const struct endpoint *endpoint);

// Returns a connected, blocking socket whose operations give up after two seconds, or -1 and errno.
int endpoint_connect(const struct endpoint *endpoint);
