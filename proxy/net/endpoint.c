#include "proxy/net/endpoint.h"

#include "proxy/base/memory.h"
#include "proxy/base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <event2/util.h>
#include <stdio.h>
#include <strings.h>

#define FORMS "use unix:///path, tcp://host:port or tls://host:port"

static bool take_prefix(bytes *text, const char *prefix)
{
    size_t size = strlen(prefix);
    if (text->size < size || strncasecmp((const char *)text->data, prefix, size) != 0)
        return false;
    *text = bytes_after(*text, size);
    return true;
}

static bytes without_trailing_slashes(bytes text)
{
    while (text.size && text.data[text.size - 1] == '/')
        text.size--;
    return text;
}

static const char *parse_path(struct endpoint *endpoint, bytes text, bool absolute)
{
    text = without_trailing_slashes(text);
    if (text.size == 0)
        return "the socket path is empty; " FORMS;

    char *path = endpoint->address.un.sun_path;
    size_t size = 0;
    if (absolute)
        path[size++] = '/';
    for (size_t i = 0; i < text.size; i++) {
        if (iscntrl(text.data[i]))
            return "the socket path holds a control character";
        if (text.data[i] == '/' && size && path[size - 1] == '/')
            continue;
        if (size == sizeof endpoint->address.un.sun_path - 1)
            return "the socket path is too long: the system allows 107 bytes";
        path[size++] = (char)text.data[i];
    }
    endpoint->scheme = ENDPOINT_UNIX;
    endpoint->address.un.sun_family = AF_UNIX;
    endpoint->address_size = sizeof endpoint->address.un;
    snprintf(endpoint->name, sizeof endpoint->name, "unix:%s%.107s", path[0] == '/' ? "//" : "",
             endpoint->address.un.sun_path);
    return NULL;
}

static void set_name(struct endpoint *endpoint, const char *host)
{
    snprintf(endpoint->name, sizeof endpoint->name,
             strchr(host, ':') ? "%s://[%.255s]:%u" : "%s://%.255s:%u",
             endpoint->scheme == ENDPOINT_TLS ? "tls" : "tcp", host, endpoint->port);
}

void endpoint_set_address(struct endpoint *endpoint, const struct sockaddr *address)
{
    char text[INET6_ADDRSTRLEN];
    endpoint->address_size =
        address->sa_family == AF_INET ? sizeof endpoint->address.in : sizeof endpoint->address.in6;
    memcpy(&endpoint->address, address, endpoint->address_size);
    if (address->sa_family == AF_INET) {
        endpoint->address.in.sin_port = htons(endpoint->port);
        inet_ntop(AF_INET, &endpoint->address.in.sin_addr, text, sizeof text);
    } else {
        endpoint->address.in6.sin6_port = htons(endpoint->port);
        inet_ntop(AF_INET6, &endpoint->address.in6.sin6_addr, text, sizeof text);
    }
    set_name(endpoint, text);
}

static const char *parse_host(struct endpoint *endpoint, bytes text)
{
    bool bracketed = text.size >= 2 && text.data[0] == '[' && text.data[text.size - 1] == ']';
    if (bracketed)
        text = (bytes){text.data + 1, text.size - 2};
    if (text.size >= sizeof endpoint->host)
        return "the host name is too long";
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte == ':' && !bracketed)
            return "put an IPv6 address in brackets, as in [::1]:9000, and one endpoint at a time";
        if (!isalnum(byte) && byte != '.' && byte != '-' && byte != '_' && byte != ':')
            return "the host is neither a name nor an IP address";
        endpoint->host[i] = (char)tolower(byte);
    }

    const char *host = endpoint->host;
    struct sockaddr_in in = {.sin_family = AF_INET};
    struct sockaddr_in6 in6 = {.sin6_family = AF_INET6};
    if (bracketed && inet_pton(AF_INET6, host, &in6.sin6_addr) == 1)
        endpoint_set_address(endpoint, (struct sockaddr *)&in6);
    else if (!bracketed && inet_pton(AF_INET, host, &in.sin_addr) == 1)
        endpoint_set_address(endpoint, (struct sockaddr *)&in);
    else if (bracketed || strspn(host, "0123456789.") == text.size)
        return "that is not a valid IP address";
    else
        set_name(endpoint, host);
    return NULL;
}

static const char *parse_network(struct endpoint *endpoint, bytes text, bool listening)
{
    text = without_trailing_slashes(text);
    const uint8_t *colon = text.size ? memrchr(text.data, ':', text.size) : NULL;
    if (!colon || text.data[text.size - 1] == ']')
        return "the port is missing; write host:port";
    bytes host = {text.data, (size_t)(colon - text.data)};
    uint64_t port;
    if (!text_to_number(bytes_after(text, host.size + 1), UINT16_MAX, &port) ||
        (port == 0 && !listening))
        return "the port must be a number from 1 to 65535";
    if (host.size == 0 && !listening)
        return "the host is missing; write host:port";
    endpoint->port = (uint16_t)port;
    endpoint->is_every_address = host.size == 0;
    return parse_host(endpoint, host.size ? host : bytes_of("0.0.0.0"));
}

const char *endpoint_parse_host_port(struct endpoint *endpoint, bytes text, bool listening)
{
    *endpoint = (struct endpoint){.scheme = ENDPOINT_TCP};
    take_prefix(&text, "http://");
    if (text.size && memmem(text.data, text.size, "://", 3))
        return "write host:port, with no scheme";
    return parse_network(endpoint, text, listening);
}

const char *endpoint_parse(struct endpoint *endpoint, bytes text, bool listening)
{
    *endpoint = (struct endpoint){.scheme = ENDPOINT_TCP};
    if (take_prefix(&text, "tcp://"))
        return parse_network(endpoint, text, listening);
    if (take_prefix(&text, "tls://")) {
        endpoint->scheme = ENDPOINT_TLS;
        return parse_network(endpoint, text, listening);
    }
    if (take_prefix(&text, "unix:/"))
        return parse_path(endpoint, text, true);
    if (take_prefix(&text, "unix:"))
        return parse_path(endpoint, text, false);

    /* A colon before any slash is a scheme or a port, and not part of a bare path. */
    for (size_t i = 0; i < text.size && text.data[i] != '/'; i++) {
        if (text.data[i] == ':')
            return "the scheme is missing or unknown; " FORMS;
    }
    return parse_path(endpoint, text, false);
}

bool endpoint_is_loopback(const struct endpoint *endpoint)
{
    if (!endpoint->address_size)
        return strcmp(endpoint->host, "localhost") == 0;
    if (endpoint->address.any.sa_family == AF_INET)
        return ntohl(endpoint->address.in.sin_addr.s_addr) >> 24 == 127;
    const struct in6_addr *address = &endpoint->address.in6.sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(address) ||
           (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == 127);
}

const char *endpoint_check_security(const struct endpoint *endpoint, bool allow_plaintext,
                                    bool has_certificates)
{
    if (endpoint->scheme == ENDPOINT_TLS && !has_certificates)
        return "tls:// needs --tls-cert, --tls-key and --tls-ca";
    if (endpoint->scheme == ENDPOINT_TCP && !allow_plaintext && !endpoint_is_loopback(endpoint))
        return "tcp:// off loopback would expose the secrets in calls; use tls://, or pass "
               "--allow-plaintext";
    return NULL;
}

const char *endpoint_resolve_now(struct endpoint *endpoint)
{
    if (endpoint->address_size)
        return NULL;
    /* The same answer everywhere, even in an image with no hosts file. */
    if (endpoint_is_loopback(endpoint)) {
        struct sockaddr_in in = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
        endpoint_set_address(endpoint, (struct sockaddr *)&in);
        return NULL;
    }
    struct evutil_addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
    int error = evutil_getaddrinfo(endpoint->host, NULL, &hints, &found);
    if (error)
        return evutil_gai_strerror(error);
    endpoint_set_address(endpoint, found->ai_addr);
    evutil_freeaddrinfo(found);
    return NULL;
}

const char *endpoint_host_port(const struct endpoint *endpoint)
{
    return endpoint->name + strlen("tcp://");
}

void endpoint_list_add(struct endpoint_list *list, const struct endpoint *endpoint)
{
    list->items = memory_resize(list->items, (list->count + 1) * sizeof *list->items);
    list->items[list->count++] = *endpoint;
}

bool endpoint_list_has(const struct endpoint_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i].name, name) == 0)
            return true;
    }
    return false;
}

void endpoint_list_free(struct endpoint_list *list)
{
    free(list->items);
    *list = (struct endpoint_list){0};
}
