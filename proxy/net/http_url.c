#include "proxy/net/http_url.h"

#include <ctype.h>

#include <stdio.h>
#include <strings.h>

static bool has_scheme(const char *text, const char *scheme)
{
    return strncasecmp(text, scheme, strlen(scheme)) == 0;
}

static const char *parse_network(struct http_url *url, const char *host, bool secure)
{
    size_t size = strcspn(host, "/?#");
    if (strchr(host, '@'))
        return "a user name or password is not supported";
    if (host[size + strspn(host + size, "/")])
        return "nothing may follow the host and port";
    struct buffer text = {0};
    buffer_add_text(&text, secure ? "tls://" : "tcp://");
    buffer_add(&text, host, size);
    if (!memchr(host, ':', size) || host[size - 1] == ']')
        buffer_add_text(&text, secure ? ":443" : ":80");
    const char *problem = endpoint_parse(&url->endpoint, buffer_bytes(&text), false);
    buffer_free(&text);
    if (problem)
        return problem;
    snprintf(url->authority, sizeof url->authority, "%s", endpoint_host_port(&url->endpoint));
    snprintf(url->name, sizeof url->name, "%s://%s", secure ? "https" : "http", url->authority);
    return NULL;
}

const char *http_url_parse(struct http_url *url, const char *text)
{
    *url = (struct http_url){.authority = "localhost"};
    if (has_scheme(text, "https://"))
        return parse_network(url, text + strlen("https://"), true);
    if (has_scheme(text, "http://"))
        return parse_network(url, text + strlen("http://"), false);
    if (!has_scheme(text, "unix:") || !text[strlen("unix:") + strspn(text + strlen("unix:"), "/")])
        return "use unix:///path, http://host:port or https://host:port";
    const char *problem = endpoint_parse(&url->endpoint, bytes_of(text), false);
    snprintf(url->name, sizeof url->name, "%s", url->endpoint.name);
    return problem;
}

void http_url_add_escaped(struct buffer *out, bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (isalnum(byte) || (byte && strchr("-._~", byte)))
            buffer_add_char(out, (char)byte);
        else
            buffer_format(out, "%%%02X", byte);
    }
}
