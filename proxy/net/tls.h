/* Mutual TLS: the certificates in force, and the sessions made with them. */
#ifndef NET_TLS_H
#define NET_TLS_H

#include "proxy/net/endpoint.h"

#include <openssl/types.h>

struct name_list {
    char **items;
    size_t count;
};

struct tls_settings {
    char *cert, *key, *ca, *server_name; /* NULL where not given */
    struct name_list allow;
};

/* All zeroes until it is loaded. */
struct tls {
    const struct tls_settings *settings;
    SSL_CTX *context; /* connections hold their own reference, so a reload drops none */
    int64_t own_expiry, ca_expiry; /* seconds since 1970 */
};

/* Reads the PEM files. On failure the earlier ones stay in force. `settings` is borrowed. */
bool tls_load(struct tls *tls, const struct tls_settings *settings, struct buffer *error);
void tls_unload(struct tls *tls);

SSL *tls_accept(const struct tls *tls, int fd);
SSL *tls_connect(const struct tls *tls, int fd, const struct endpoint *endpoint);
/* The host name or IP address that the server's certificate must have. */
void tls_expect_name(SSL *ssl, const char *name);
/* After a handshake: NULL, or why the connection is of no use. */
const char *tls_check_established(const SSL *ssl);
int64_t tls_peer_expiry(const SSL *ssl);    /* 0 if there is no such certificate */
size_t tls_peer_chain_size(const SSL *ssl); /* of a client's certificates, as they were sent */

#endif
