#include "proxy/net/tls_names.h"

#include "proxy/base/buffer.h"

#include <openssl/x509v3.h>

bool tls_name_is_uri(const char *name)
{
    ASN1_OCTET_STRING *address = a2i_IPADDRESS(name);
    bool is_address = address != NULL;
    ASN1_OCTET_STRING_free(address);
    return !is_address && strchr(name, ':');
}

static bool has_uri(const X509 *certificate, const char *uri)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    bool found = false;
    for (int i = 0; !found && i < sk_GENERAL_NAME_num(names); i++) {
        int type;
        const ASN1_STRING *value = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names, i), &type);
        found = type == GEN_URI &&
                bytes_are((bytes){ASN1_STRING_get0_data(value), (size_t)ASN1_STRING_length(value)},
                          uri);
    }
    GENERAL_NAMES_free(names);
    return found;
}

bool tls_certificate_has_name(X509 *certificate, const char *name)
{
    if (tls_name_is_uri(name))
        return has_uri(certificate, name);
    return X509_check_host(certificate, name, 0, X509_CHECK_FLAG_NO_WILDCARDS, NULL) == 1 ||
           X509_check_ip_asc(certificate, name, 0) == 1;
}
