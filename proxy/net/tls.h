/* Mutual TLS: the certificates in force, and plain words for what goes wrong. */
#ifndef PROXY_NET_TLS_H
#define PROXY_NET_TLS_H

#include "proxy/config/options.h"

#include <openssl/ssl.h>

#define TLS_PEER_SPEAKS_PLAINTEXT                                                                  \
    "the peer speaks plaintext, not TLS: one side has tcp:// and the other tls://"
#define TLS_PEER_SPEAKS_TLS                                                                        \
    "the peer speaks TLS, not plaintext: one side has tls:// and the other tcp://"

/* Reads the PEM files. On failure the earlier ones stay in force. `options` is borrowed. */
bool tls_load(const struct options *options, struct buffer *error);
void tls_unload(void);

SSL *tls_accept(int fd);
SSL *tls_connect(int fd, const struct endpoint *endpoint);
/* After a handshake: NULL, or why the connection is of no use. */
const char *tls_check_established(const SSL *ssl);
/* Explains an SSL_ERROR_SSL, and empties OpenSSL's error queue. Returns true if the cause is
 * that the peer speaks plaintext. */
bool tls_explain(const SSL *ssl, struct buffer *out);

/* Seconds since 1970, or 0 if there is no such certificate. */
int64_t tls_own_expiry(void);
int64_t tls_ca_expiry(void);
int64_t tls_peer_expiry(const SSL *ssl);

#endif
