/* The client's side of TLS for an HTTP server, which is always verified. */
#ifndef PROXY_NET_HTTPS_H
#define PROXY_NET_HTTPS_H

#include "proxy/base/buffer.h"

#include <openssl/types.h>

/* NULL where not given. With no `ca`, the system's are trusted. */
struct https_settings {
    const char *ca, *cert, *key, *server_name;
};

struct https;

/* Borrows the settings, and reads their files again when they change. NULL comes with an error. */
struct https *https_open(const struct https_settings *settings, struct buffer *error);
void https_close(struct https *https); /* takes NULL */

SSL *https_new_session(const struct https *https, const char *host);
/* `error` is the first that OpenSSL queued. */
void https_explain(const SSL *ssl, unsigned long error, struct buffer *out);

#endif
