#include "bench/common/endpoint.h"

#include "bench/common/program.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *after_scheme(const char *text, const char *scheme)
{
    size_t length = strlen(scheme);
    return strncasecmp(text, scheme, length) == 0 ? text + length : NULL;
}

static void set_path(struct endpoint *endpoint, const char *flag, const char *root,
                     const char *path)
{
    struct sockaddr_un *local = &endpoint->address.local;
    int length = snprintf(local->sun_path, sizeof local->sun_path, "%s%s", root, path);
    if (!*path || length >= (int)sizeof local->sun_path)
        die(EXIT_USAGE, "%s '%s': want a socket path of 1 to %zu bytes", flag, endpoint->text,
            sizeof local->sun_path - 1);
    local->sun_family = AF_UNIX;
    endpoint->length = sizeof *local;
}

static void resolve(struct endpoint *endpoint, const char *flag, const char *authority)
{
    char port[6];
    char extra;
    if ((sscanf(authority, "[%255[^]]]:%5[0-9]%c", endpoint->host, port, &extra) != 2 &&
         sscanf(authority, "%255[^:]:%5[0-9]%c", endpoint->host, port, &extra) != 2) ||
        strtol(port, NULL, 10) > UINT16_MAX)
        die(EXIT_USAGE, "%s '%s': want HOST:PORT after the scheme", flag, endpoint->text);

    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    int error = getaddrinfo(endpoint->host, port, &hints, &found);
    if (error)
        die(EXIT_USAGE, "%s '%s': %s", flag, endpoint->text, gai_strerror(error));
    memcpy(&endpoint->address, found->ai_addr, found->ai_addrlen);
    endpoint->length = found->ai_addrlen;
    freeaddrinfo(found);
}

void endpoint_parse(struct endpoint *endpoint, const char *flag, const char *text)
{
    if (!text)
        text = getenv("CSI_ENDPOINT");
    if (!text)
        die(EXIT_USAGE, "no endpoint: give %s or set CSI_ENDPOINT", flag);
    *endpoint = (struct endpoint){.text = text, .tls = after_scheme(text, "tls://")};

    const char *path = after_scheme(text, "unix:");
    if (endpoint->tls || after_scheme(text, "tcp://"))
        resolve(endpoint, flag, strstr(text, "//") + 2);
    else if (path)
        set_path(endpoint, flag, *path == '/' ? "/" : "", path + strspn(path, "/"));
    else if (!strstr(text, "://"))
        set_path(endpoint, flag, "", text);
    else
        die(EXIT_USAGE, "%s '%s': want a path, or unix://, tcp:// or tls://", flag, text);
}

bool endpoint_is_unix(const struct endpoint *endpoint)
{
    return endpoint->address.any.sa_family == AF_UNIX;
}

bool endpoint_is_loopback(const struct endpoint *endpoint)
{
    if (endpoint->address.any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&endpoint->address.v6.sin6_addr);
    return endpoint->address.any.sa_family == AF_INET &&
           ntohl(endpoint->address.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

int endpoint_connect(const struct endpoint *endpoint)
{
    int fd = socket(endpoint->address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    const struct timeval patience = {.tv_sec = 2};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (connect(fd, &endpoint->address.any, endpoint->length) == 0)
        return fd;
    int error = errno == EINPROGRESS || errno == EAGAIN ? ETIMEDOUT : errno;
    close(fd);
    errno = error;
    return -1;
}
