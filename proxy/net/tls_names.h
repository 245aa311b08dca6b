/* Which names a certificate proves. */
#ifndef NET_TLS_NAMES_H
#define NET_TLS_NAMES_H

#include <openssl/types.h>
#include <stdbool.h>

/* As opposed to a host name or an IP address. */
bool tls_name_is_uri(const char *name);
/* A URI must be one of the certificate's URI names, byte for byte. No wildcard counts. */
bool tls_certificate_has_name(X509 *certificate, const char *name);

#endif
