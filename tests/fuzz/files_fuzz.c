/* The two files that people write. The input is read as each. */
#include "proxy/config/backends_file.h"
#include "proxy/config/secrets.h"
#include "proxy/config/secrets_text.h"
#include "proxy/wire/headers.h"
#include "tests/fuzz/fuzz.h"

static void check_backends(bytes text)
{
    static const struct options options = {.backends_file = "list", .tls.cert = "front.crt"};
    struct endpoint_list list = {0}, again = {0};
    struct buffer error = {0}, canonical = {0};
    bool parsed = backends_file_parse(&list, text, &options, &error);
    assert(parsed == (error.size == 0) && is_readable(buffer_bytes(&error)));
    assert(list.count <= (parsed ? MAX_REPLICAS : 0));

    for (size_t i = 0; i < list.count; i++) {
        assert(list.items[i].scheme != ENDPOINT_TCP || endpoint_is_loopback(&list.items[i]));
        buffer_format(&canonical, "%s\n", list.items[i].name);
    }
    assert(backends_file_parse(&again, buffer_bytes(&canonical), &options, &error));
    assert(again.count == list.count);
    for (size_t i = 0; i < list.count; i++)
        assert(strcmp(list.items[i].name, again.items[i].name) == 0);

    endpoint_list_free(&list);
    endpoint_list_free(&again);
    buffer_free(&error);
    buffer_free(&canonical);
}

static void check_secrets(bytes text)
{
    struct buffer secrets = {0}, again = {0}, canonical = {0}, redacted = {0};
    size_t line;
    if (!secrets_parse(&secrets, text, &line)) {
        secrets_redact(&redacted, text, &secrets);
        struct header secret;
        for (size_t at = 0; headers_next(&secrets, &at, &secret);) {
            /* A value with both kinds of quote can only have been given with none around it. */
            const char *quote = !contains(secret.value, bytes_of("\""))  ? "\""
                                : !contains(secret.value, bytes_of("'")) ? "'"
                                                                         : "";
            buffer_format(&canonical, "%.*s=%s%.*s%s%s\n", (int)secret.name.size, secret.name.data,
                          quote, (int)secret.value.size, secret.value.data, quote,
                          *quote ? " # was \"old\"" : "");
            bool like_the_marker = contains(bytes_of("[secret]"), secret.value) ||
                                   contains(secret.value, bytes_of("[")) ||
                                   contains(secret.value, bytes_of("]"));
            assert(like_the_marker || !contains(buffer_bytes(&redacted), secret.value));
        }
        assert(!secrets_parse(&again, buffer_bytes(&canonical), &line));
        assert(bytes_same(buffer_bytes(&secrets), buffer_bytes(&again)));
    }
    assert(line >= 1 && line <= text.size + 1);
    buffer_free(&secrets);
    buffer_free(&again);
    buffer_free(&canonical);
    buffer_free(&redacted);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_backends((bytes){data, size});
    check_secrets((bytes){data, size});
    return 0;
}
