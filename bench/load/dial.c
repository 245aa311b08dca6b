#include "bench/load/dial.h"

#include "bench/common/program.h"

#include <errno.h>
#include <openssl/err.h>
#include <string.h>
#include <unistd.h>

static const char *tls_failure(void)
{
    unsigned long error = ERR_get_error();
    ERR_clear_error();
    if (ERR_SYSTEM_ERROR(error))
        return strerror(ERR_GET_REASON(error));
    const char *reason = ERR_reason_error_string(error);
    return reason ? reason : "the TLS handshake did not finish";
}

SSL_CTX *dial_tls_context(const struct options *options)
{
    if (!options->endpoint.tls)
        return NULL;
    SSL_CTX *context = must(SSL_CTX_new(TLS_client_method()));
    if (SSL_CTX_use_certificate_chain_file(context, options->tls_cert) != 1)
        die(EXIT_USAGE, "--tls-cert '%s': %s", options->tls_cert, tls_failure());
    if (SSL_CTX_use_PrivateKey_file(context, options->tls_key, SSL_FILETYPE_PEM) != 1)
        die(EXIT_USAGE, "--tls-key '%s': %s", options->tls_key, tls_failure());
    if (SSL_CTX_load_verify_locations(context, options->tls_ca, NULL) != 1)
        die(EXIT_USAGE, "--tls-ca '%s': %s", options->tls_ca, tls_failure());
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_alpn_protos(context, (const unsigned char *)"\2h2", 3);
    SSL_CTX_set_mode(context, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    return context;
}

const char *dial(const struct endpoint *endpoint, SSL_CTX *context, struct wire *wire)
{
    wire->tls = NULL;
    wire->fd = endpoint_connect(endpoint);
    if (wire->fd < 0)
        return strerror(errno);
    if (!context)
        return NULL;

    wire->tls = must(SSL_new(context));
    bool is_address = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(wire->tls), endpoint->host);
    bool named = is_address || (SSL_set1_host(wire->tls, endpoint->host) &&
                                SSL_set_tlsext_host_name(wire->tls, endpoint->host));
    if (named && SSL_set_fd(wire->tls, wire->fd) && SSL_connect(wire->tls) == 1)
        return NULL;
    long verdict = SSL_get_verify_result(wire->tls);
    const char *reason = tls_failure();
    SSL_free(wire->tls);
    close(wire->fd);
    return verdict == X509_V_OK ? reason : X509_verify_cert_error_string(verdict);
}
