/* Certificate names. The input is the name that is allowed, a common name, and then the
 * certificate's alternative names, each as a kind and a value. */
#include "proxy/net/tls_names.h"
#include "tests/fuzz/fuzz.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <strings.h>

/* What the manual promises, worked out from the bytes that went into the certificate. */
struct reading {
    const char *wanted;
    bool as_uri, as_address, as_host, has_hosts;
};

static bool is_host(bytes name, const char *wanted)
{
    size_t size = strlen(wanted);
    if (wanted[0] == '.' && size > 1 && name.size > size && !memchr(name.data, 0, name.size))
        name = bytes_after(name, name.size - size); /* any name in that domain */
    return name.size == size && strncasecmp((const char *)name.data, wanted, size) == 0;
}

static bool is_address(bytes name, const char *wanted)
{
    ASN1_OCTET_STRING *address = a2i_IPADDRESS(wanted);
    bool same = address && bytes_same(name, (bytes){ASN1_STRING_get0_data(address),
                                                    (size_t)ASN1_STRING_length(address)});
    ASN1_OCTET_STRING_free(address);
    return same;
}

/* As often as not, a value is the wanted name with something added, to come close to a match. */
static bytes take_value(bytes *input, const char *wanted, struct buffer *storage)
{
    uint8_t shape = take_byte(input) % 4;
    bytes more = shape ? take_chunk(input) : bytes_of("");
    storage->size = 0;
    buffer_add_text(storage, shape < 2 ? wanted : "");
    buffer_add(storage, more.data, more.size);
    buffer_add_text(storage, shape == 2 ? wanted : "");
    buffer_text(storage);
    return buffer_bytes(storage);
}

static void add_name(GENERAL_NAMES *names, int kind, bytes value, struct reading *verdict)
{
    ASN1_STRING *string = kind == GEN_IPADD ? ASN1_OCTET_STRING_new() : ASN1_IA5STRING_new();
    GENERAL_NAME *name = GENERAL_NAME_new();
    assert(ASN1_STRING_set(string, value.data, (int)value.size));
    GENERAL_NAME_set0_value(name, kind, string);
    assert(sk_GENERAL_NAME_push(names, name));
    verdict->as_uri |= kind == GEN_URI && bytes_are(value, verdict->wanted);
    verdict->as_address |= kind == GEN_IPADD && is_address(value, verdict->wanted);
    verdict->as_host |= kind == GEN_DNS && is_host(value, verdict->wanted);
    verdict->has_hosts |= kind == GEN_DNS;
}

/* Any bytes at all as the extension must do no harm. */
static void check_raw_extension(bytes der, const char *wanted)
{
    X509 *certificate = X509_new();
    ASN1_OCTET_STRING *value = ASN1_OCTET_STRING_new();
    assert(ASN1_OCTET_STRING_set(value, der.data, (int)der.size));
    X509_EXTENSION *extension = X509_EXTENSION_create_by_NID(NULL, NID_subject_alt_name, 0, value);
    assert(X509_add_ext(certificate, extension, -1));
    assert(!tls_certificate_has_name(certificate, wanted) || der.size > 4);
    X509_EXTENSION_free(extension);
    ASN1_OCTET_STRING_free(value);
    X509_free(certificate);
}

static void check(bytes input, const char *wanted)
{
    static const int kinds[] = {GEN_URI, GEN_DNS, GEN_IPADD, GEN_EMAIL};
    struct reading verdict = {.wanted = wanted};
    struct buffer storage = {0};
    X509 *certificate = X509_new();
    bytes common = take_value(&input, wanted, &storage);
    bool as_common =
        X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
                                   MBSTRING_UTF8, common.data, (int)common.size, -1, 0) &&
        is_host(common, wanted);
    GENERAL_NAMES *names = GENERAL_NAMES_new();
    while (input.size) {
        int kind = TAKE_ONE_OF(&input, kinds);
        add_name(names, kind, take_value(&input, wanted, &storage), &verdict);
    }
    assert(X509_add1_ext_i2d(certificate, NID_subject_alt_name, names, 0, 0) == 1);

    assert(!strstr(wanted, "://") || tls_name_is_uri(wanted));
    assert(tls_certificate_has_name(certificate, wanted) ==
           (tls_name_is_uri(wanted)
                ? verdict.as_uri
                : verdict.as_address || verdict.as_host || (as_common && !verdict.has_hosts)));
    GENERAL_NAMES_free(names);
    X509_free(certificate);
    buffer_free(&storage);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bytes input = {data, size}, name = take_chunk(&input);
    struct buffer wanted = {0};
    buffer_add(&wanted, name.data, name.size);
    if (*buffer_text(&wanted)) { /* the flags refuse an empty name */
        check(input, buffer_text(&wanted));
        check_raw_extension(input, buffer_text(&wanted));
    }
    buffer_free(&wanted);
    ERR_clear_error();
    return 0;
}
