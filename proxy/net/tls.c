#include "proxy/net/tls.h"

#include "proxy/base/memory.h"
#include "proxy/base/text.h"
#include "proxy/net/tls_names.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const unsigned char ALPN_H2[] = {2, 'h', '2'};

static int64_t expiry_of(const X509 *certificate)
{
    struct tm utc;
    if (!certificate || !ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &utc))
        return 0;
    return timegm(&utc);
}

/* Once the chain has passed, the peer's own certificate must have one of the names. */
static int verify_name(int verified, X509_STORE_CTX *store, char *const *names, size_t count,
                       int error)
{
    if (!verified || X509_STORE_CTX_get_error_depth(store) > 0)
        return verified;
    for (size_t i = 0; i < count; i++) {
        if (tls_certificate_has_name(X509_STORE_CTX_get0_cert(store), names[i]))
            return 1;
    }
    X509_STORE_CTX_set_error(store, error);
    return 0;
}

static const struct tls_settings *settings_of(X509_STORE_CTX *store)
{
    const SSL *ssl = X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx());
    return SSL_get_app_data(ssl);
}

static int verify_client(int verified, X509_STORE_CTX *store)
{
    const struct name_list *allowed = &settings_of(store)->allow;
    return allowed->count ? verify_name(verified, store, allowed->items, allowed->count,
                                        X509_V_ERR_APPLICATION_VERIFICATION)
                          : verified;
}

static int verify_server_uri(int verified, X509_STORE_CTX *store)
{
    return verify_name(verified, store, &settings_of(store)->server_name, 1,
                       X509_V_ERR_HOSTNAME_MISMATCH);
}

static int select_h2(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_size,
                     const unsigned char *offered, unsigned offered_size, void *argument)
{
    int result = SSL_select_next_proto((unsigned char **)chosen, chosen_size, ALPN_H2,
                                       sizeof ALPN_H2, offered, offered_size);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int refuse_passphrase(char *passphrase, int size, int writing, void *argument)
{
    return -1; /* OpenSSL would otherwise ask on the terminal */
}

static SSL_CTX *new_context(void)
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    if (!context)
        return NULL;
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20"); /* what HTTP/2 permits */
    /* No resumption, so that every connection is verified against the files now in force. */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    /* HTTP/2 marks where each answer ends, so a bare close cannot pass for a whole one. */
    SSL_CTX_set_options(context,
                        SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    /* The CA given need not be a root. What that root signed besides is then not trusted. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_alpn_select_cb(context, select_h2, NULL);
    SSL_CTX_set_default_passwd_cb(context, refuse_passphrase);
    return context;
}

static bool reject(struct buffer *error, const char *flag, const char *path, const char *problem)
{
    buffer_format(error, "%s '", flag);
    text_add_plain(error, bytes_of(path), 1024);
    buffer_format(error, "': %s", problem);
    return false;
}

static bool check_readable(struct buffer *error, const char *flag, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return reject(error, flag, path, strerror(errno));
    return S_ISREG(status.st_mode) || reject(error, flag, path, "not a regular file");
}

static bool load_files(SSL_CTX *context, const struct tls_settings *settings, struct buffer *error)
{
    const char *cert = settings->cert, *key = settings->key, *ca = settings->ca;
    if (!check_readable(error, "--tls-cert", cert) || !check_readable(error, "--tls-key", key) ||
        !check_readable(error, "--tls-ca", ca))
        return false;
    /* The key goes first: OpenSSL then drops it if the certificate is another's, which tells a
     * mismatch from a key that cannot be read. */
    if (SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) != 1)
        return reject(error, "--tls-key", key, "not a whole, unencrypted PEM private key");
    if (SSL_CTX_use_certificate_chain_file(context, cert) != 1)
        return reject(error, "--tls-cert", cert, "not a whole, usable PEM certificate chain");
    if (SSL_CTX_check_private_key(context) != 1)
        return reject(error, "--tls-key", key, "the key does not match the certificate");
    if (SSL_CTX_load_verify_file(context, ca) != 1)
        return reject(error, "--tls-ca", ca, "not a whole PEM file of CA certificates");

    const X509 *own = SSL_CTX_get0_certificate(context);
    if (X509_cmp_current_time(X509_get0_notAfter(own)) <= 0)
        return reject(error, "--tls-cert", cert, "the certificate has expired");
    if (X509_cmp_current_time(X509_get0_notBefore(own)) > 0)
        return reject(error, "--tls-cert", cert, "the certificate is not yet valid");
    return true;
}

/* The latest, because an old CA that lingers beside its successor is no cause for alarm. */
static int64_t latest_ca_expiry(const SSL_CTX *context)
{
    STACK_OF(X509_OBJECT) *objects = X509_STORE_get0_objects(SSL_CTX_get_cert_store(context));
    int64_t latest = 0;
    for (int i = 0; i < sk_X509_OBJECT_num(objects); i++) {
        int64_t expiry = expiry_of(X509_OBJECT_get0_X509(sk_X509_OBJECT_value(objects, i)));
        latest = expiry > latest ? expiry : latest;
    }
    return latest;
}

bool tls_load(struct tls *tls, const struct tls_settings *settings, struct buffer *error)
{
    SSL_CTX *context = new_context();
    if (!context)
        buffer_add_text(error, "OpenSSL could not be set up; check its configuration");
    bool loaded = context && load_files(context, settings, error);
    ERR_clear_error();
    if (!loaded) {
        SSL_CTX_free(context);
        return false;
    }
    tls_unload(tls);
    *tls = (struct tls){settings, context, expiry_of(SSL_CTX_get0_certificate(context)),
                        latest_ca_expiry(context)};
    return true;
}

void tls_unload(struct tls *tls)
{
    SSL_CTX_free(tls->context);
    *tls = (struct tls){0};
}

static SSL *new_session(const struct tls *tls, int fd)
{
    SSL *ssl = SSL_new(tls->context);
    if (!ssl || SSL_set_fd(ssl, fd) != 1 || SSL_set_app_data(ssl, (void *)tls->settings) != 1)
        memory_exhausted();
    return ssl;
}

SSL *tls_accept(const struct tls *tls, int fd)
{
    SSL *ssl = new_session(tls, fd);
    SSL_set_verify(ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, verify_client);
    SSL_set_accept_state(ssl);
    return ssl;
}

void tls_expect_name(SSL *ssl, const char *name)
{
    X509_VERIFY_PARAM *expected = SSL_get0_param(ssl);
    if (X509_VERIFY_PARAM_set1_ip_asc(expected, name) != 1) {
        char host[ENDPOINT_HOST_SIZE];
        size_t size = strlen(name); /* a final dot is for DNS, and is in no certificate */
        snprintf(host, sizeof host, "%.*s", (int)(size - (size > 1 && name[size - 1] == '.')),
                 name);
        X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
        if (X509_VERIFY_PARAM_set1_host(expected, host, 0) != 1)
            memory_exhausted();
        SSL_set_tlsext_host_name(ssl, host);
    }
}

SSL *tls_connect(const struct tls *tls, int fd, const struct endpoint *endpoint)
{
    SSL *ssl = new_session(tls, fd);
    const char *name = tls->settings->server_name;
    bool is_uri = name && tls_name_is_uri(name); /* which OpenSSL has no check of its own for */
    if (!is_uri)
        tls_expect_name(ssl, name ? name : endpoint->host);
    SSL_set_alpn_protos(ssl, ALPN_H2, sizeof ALPN_H2);
    SSL_set_verify(ssl, SSL_VERIFY_PEER, is_uri ? verify_server_uri : NULL);
    SSL_set_connect_state(ssl);
    return ssl;
}

const char *tls_check_established(const SSL *ssl)
{
    const unsigned char *protocol;
    unsigned size;
    SSL_get0_alpn_selected(ssl, &protocol, &size);
    return bytes_are((bytes){protocol, size}, "h2")
               ? NULL
               : "TLS: the peer does not offer HTTP/2 (ALPN h2)";
}

int64_t tls_peer_expiry(const SSL *ssl)
{
    return ssl ? expiry_of(SSL_get0_peer_certificate(ssl)) : 0;
}

size_t tls_peer_chain_size(const SSL *ssl)
{
    const STACK_OF(X509) *issuers = SSL_get_peer_cert_chain(ssl);
    int size = i2d_X509(SSL_get0_peer_certificate(ssl), NULL);
    for (int i = 0; i < sk_X509_num(issuers); i++)
        size += i2d_X509(sk_X509_value(issuers, i), NULL);
    return size > 0 ? (size_t)size : 0;
}
