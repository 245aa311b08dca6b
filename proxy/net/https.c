#include "proxy/net/https.h"

#include "proxy/base/log.h"
#include "proxy/base/memory.h"
#include "proxy/base/text.h"
#include "proxy/base/watch.h"
#include "proxy/net/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/stat.h>
#include <unistd.h>

struct https {
    const struct https_settings *settings;
    SSL_CTX *context; /* sessions hold their own reference */
    struct watch *watch;
};

static bool reject(struct buffer *error, const char *what, const char *path, const char *problem)
{
    buffer_format(error, "the %s file '", what);
    text_add_plain(error, bytes_of(path), 1024);
    buffer_format(error, "': %s", problem);
    return false;
}

/* OpenSSL would block on a pipe. */
static bool is_usable(struct buffer *error, const char *what, const char *path)
{
    struct stat status;
    if (path && (access(path, R_OK) != 0 || stat(path, &status) != 0))
        return reject(error, what, path, strerror(errno));
    return !path || S_ISREG(status.st_mode) || reject(error, what, path, "not a regular file");
}

static bool load_files(SSL_CTX *context, const struct https_settings *files, struct buffer *error)
{
    if (!is_usable(error, "CA", files->ca) || !is_usable(error, "certificate", files->cert) ||
        !is_usable(error, "key", files->key))
        return false;
    if (!files->ca)
        SSL_CTX_set_default_verify_paths(context);
    else if (SSL_CTX_load_verify_file(context, files->ca) != 1)
        return reject(error, "CA", files->ca, "not a whole PEM file of certificates");
    if (!files->cert)
        return true;
    if (SSL_CTX_use_certificate_chain_file(context, files->cert) != 1)
        return reject(error, "certificate", files->cert, "not a whole PEM certificate chain");
    return (SSL_CTX_use_PrivateKey_file(context, files->key, SSL_FILETYPE_PEM) == 1 &&
            SSL_CTX_check_private_key(context) == 1) ||
           reject(error, "key", files->key, "not that certificate's unencrypted PEM key");
}

/* On failure the earlier files stay in force. */
static bool load(struct https *https, struct buffer *error)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    if (!context) {
        buffer_add_text(error, "OpenSSL could not be set up; check its configuration");
        return false;
    }
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* HTTP and JSON both mark where an answer ends. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_default_passwd_cb_userdata(context, ""); /* or it would ask on the terminal */
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    /* As in Go, which the orchestrators' own clients use: the CA given need not be a root. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    bool loaded = load_files(context, https->settings, error);
    ERR_clear_error();
    SSL_CTX_free(loaded ? https->context : context);
    if (loaded)
        https->context = context;
    return loaded;
}

static bool reload(void *context, bool retry)
{
    struct buffer error = {0};
    bool loaded = load(context, &error);
    if (!loaded && !retry)
        log_line(LOG_WARN, "kept the earlier certificates for the orchestrator",
                 LOG_BYTES("error", buffer_bytes(&error)));
    buffer_free(&error);
    return loaded;
}

struct https *https_open(const struct https_settings *settings, struct buffer *error)
{
    struct https *https = memory_zeroed(sizeof *https);
    https->settings = settings;
    const char *paths[] = {settings->ca, settings->cert, settings->key};
    size_t count = (settings->ca ? 1 : 0) + (settings->cert ? 2 : 0);
    if (count)
        https->watch = watch_new(paths + !settings->ca, count, reload, https);
    if (load(https, error))
        return https;
    https_close(https);
    return NULL;
}

void https_close(struct https *https)
{
    if (!https)
        return;
    watch_free(https->watch);
    SSL_CTX_free(https->context);
    free(https);
}

SSL *https_new_session(const struct https *https, const char *host)
{
    SSL *ssl = SSL_new(https->context);
    if (!ssl)
        memory_exhausted();
    tls_expect_name(ssl, https->settings->server_name ? https->settings->server_name : host);
    return ssl;
}

void https_explain(const SSL *ssl, unsigned long error, struct buffer *out)
{
    long result = SSL_get_verify_result(ssl);
    const char *reason = ERR_reason_error_string(error);
    if (result != X509_V_OK)
        buffer_format(out, "TLS: the server's certificate is not trusted: %s",
                      X509_verify_cert_error_string(result));
    else if (ERR_GET_REASON(error) == SSL_R_WRONG_VERSION_NUMBER)
        buffer_add_text(out, "the server speaks plaintext, not TLS");
    else
        buffer_format(out, "TLS: %s", reason ? reason : "failed");
}
