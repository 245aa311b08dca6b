#include "proxy/net/tls_errors.h"

#include <openssl/err.h>

static const char *explain_certificate(long result)
{
    switch (result) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
        return "the peer's certificate, or its CA's, has expired";
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return "the peer's certificate is not yet valid; check the clocks";
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return "wrong name: the peer's certificate does not match the name or address expected; "
               "see --tls-server-name";
    case X509_V_ERR_APPLICATION_VERIFICATION:
        return "the client's name is not allowed by --tls-allow";
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
        return "the peer's certificate is from an unknown CA; see --tls-ca";
    default:
        return X509_verify_cert_error_string(result);
    }
}

static const char *explain_reason(unsigned long error)
{
    switch (ERR_GET_REASON(error)) {
    case SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE:
        return "the client sent no certificate";
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
        return "the peer refused our certificate, as from an unknown CA";
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
        return "the peer refused our certificate, as expired";
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE:
        return "the peer refused the handshake; our certificate's name may not be allowed there";
    case SSL_R_NO_APPLICATION_PROTOCOL:
    case SSL_R_TLSV1_ALERT_NO_APPLICATION_PROTOCOL:
        return "the peer does not offer HTTP/2 (ALPN h2)";
    case SSL_R_UNSUPPORTED_PROTOCOL:
    case SSL_R_TLSV1_ALERT_PROTOCOL_VERSION:
        return "the peer does not offer TLS 1.2 or later";
    default:
        return ERR_reason_error_string(error) ? ERR_reason_error_string(error) : "failed";
    }
}

bool tls_explain(const SSL *ssl, struct buffer *out)
{
    unsigned long error = ERR_peek_error();
    ERR_clear_error();
    int reason = ERR_GET_REASON(error);
    if (reason == SSL_R_WRONG_VERSION_NUMBER || reason == SSL_R_HTTP_REQUEST ||
        reason == SSL_R_PACKET_LENGTH_TOO_LONG) {
        buffer_add_text(out, TLS_PEER_SPEAKS_PLAINTEXT);
        return true;
    }
    long result = SSL_get_verify_result(ssl);
    buffer_format(out, "TLS: %s",
                  result != X509_V_OK ? explain_certificate(result) : explain_reason(error));
    return false;
}
