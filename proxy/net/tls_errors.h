/* Plain words for what goes wrong in TLS. */
#ifndef NET_TLS_ERRORS_H
#define NET_TLS_ERRORS_H

#include "proxy/base/buffer.h"

#include <openssl/ssl.h>

#define TLS_PEER_SPEAKS_PLAINTEXT                                                                  \
    "the peer speaks plaintext, not TLS: one side has tcp:// and the other tls://"
#define TLS_PEER_SPEAKS_TLS                                                                        \
    "the peer speaks TLS, not plaintext: one side has tls:// and the other tcp://"

/* Explains an SSL_ERROR_SSL, and empties OpenSSL's error queue. Returns true if the cause is
 * that the peer speaks plaintext. */
bool tls_explain(const SSL *ssl, struct buffer *out);

#endif
