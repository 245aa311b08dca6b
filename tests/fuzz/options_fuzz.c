/* The command line, endpoints and units. The input is the arguments, with a NUL after each. */
#include "proxy/base/text.h"
#include "proxy/base/units.h"
#include "proxy/config/options.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

static void check_endpoint(bytes text, bool listening)
{
    struct endpoint first, again;
    if (!endpoint_parse_host_port(&first, text, listening)) {
        assert(!endpoint_parse_host_port(&again, bytes_of(endpoint_host_port(&first)), listening));
        assert(strcmp(first.name, again.name) == 0);
    }
    if (endpoint_parse(&first, text, listening))
        return;
    assert(!endpoint_parse(&again, bytes_of(first.name), listening));
    assert(strcmp(first.name, again.name) == 0 && first.scheme == again.scheme);
    assert(first.address_size == again.address_size);
    assert(memcmp(&first.address, &again.address, first.address_size) == 0);
    assert(first.scheme == ENDPOINT_UNIX || first.port || listening);
}

static void check_units(const char *text)
{
    router_time duration, shown;
    if (units_parse_duration(text, &duration)) {
        assert(duration >= 0 && duration <= ROUTER_SECOND * 3600 * 24 * 366);
        struct buffer printed = {0};
        text_add_duration(&printed, duration);
        if (duration < ROUTER_SECOND * 3600 * 48) { /* days are printed, but not read */
            assert(units_parse_duration(buffer_text(&printed), &shown));
            assert(shown <= duration + 50 && shown >= duration / 2 - 50);
        }
        buffer_free(&printed);
    }
    size_t size;
    uint64_t number;
    bool is_size = units_parse_size(text, &size);
    assert(!is_size || size <= UINT64_C(1) << 40);
    if (text_to_number(bytes_of(text), UINT64_C(1) << 40, &number))
        assert(is_size && size == number && number == strtoull(text, NULL, 10));
}

static void check_secure(const struct options *options, const struct endpoint_list *list)
{
    for (const struct endpoint *each = list->items; list->count && each < list->items + list->count;
         each++) {
        assert(each->scheme != ENDPOINT_TLS ||
               (options->tls.cert && options->tls.key && options->tls.ca));
        assert(each->scheme != ENDPOINT_TCP || options->allow_plaintext ||
               endpoint_is_loopback(each));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer words = {0}, error = {0};
    buffer_add(&words, data, size);
    char *argv[64] = {"csimux"}, *word = (char *)buffer_text(&words), *end = word + size;
    int argc = 1;
    for (; word < end && argc < 63; word += strlen(word) + 1) {
        argv[argc++] = word;
        check_endpoint(bytes_of(word), false);
        check_endpoint(bytes_of(word), true);
        check_units(word);
    }

    struct options options;
    bool parsed = options_parse(&options, argc, argv, &error);
    assert(parsed == (error.size == 0) && is_readable(buffer_bytes(&error)));
    if (parsed && !options.help && !options.version && options.command == COMMAND_SERVE) {
        assert(options.listen.count && (options.backends.count || options.backends_file));
        assert(options.router.probe_interval >= ROUTER_MILLISECOND && options.router.probe_fall);
        check_secure(&options, &options.listen);
        check_secure(&options, &options.backends);
    }
    options_free(&options);
    buffer_free(&words);
    buffer_free(&error);
    return 0;
}
