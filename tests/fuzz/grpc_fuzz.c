/* Timeouts, status messages, framing, and an exporter's metadata. The input is read as each. */
#include "proxy/wire/exporter_protocol.h"
#include "proxy/wire/grpc.h"
#include "proxy/wire/headers.h"
#include "tests/fuzz/fuzz.h"

static void check_timeout(bytes text)
{
    router_time timeout, again;
    if (!grpc_parse_timeout(text, &timeout))
        return;
    uint8_t storage[GRPC_TIMEOUT_SIZE];
    bytes written = grpc_format_timeout(timeout, storage);
    assert(timeout >= 0 && grpc_parse_timeout(written, &again));
    assert(again >= timeout || bytes_are(written, "99999999H"));
    assert(again <= timeout + timeout / 10000 + 1);
}

static void check_message(bytes text)
{
    struct buffer encoded = {0}, decoded = {0}, twice = {0};
    grpc_encode_message(&encoded, text, false);
    bytes value = buffer_bytes(&encoded);
    assert(is_printable(value) && nghttp2_check_header_value(value.data, value.size));
    assert(!value.size || (value.data[0] != ' ' && value.data[value.size - 1] != ' '));
    grpc_decode_message(&decoded, value);
    assert(bytes_same(buffer_bytes(&decoded), text));
    grpc_encode_message(&twice, value, true);
    assert(bytes_same(buffer_bytes(&twice), value));

    decoded.size = 0;
    grpc_decode_message(&decoded, text);
    assert(decoded.size <= text.size);
    buffer_free(&encoded);
    buffer_free(&decoded);
    buffer_free(&twice);
}

static void check_framing(bytes body, size_t step)
{
    uint64_t messages = 0;
    uint8_t flags = 0;
    bytes rest = body, message;
    for (; rest.size; messages++) {
        flags |= rest.data[0];
        size_t length = 0;
        for (size_t i = 1; i < GRPC_PREFIX_SIZE && i < rest.size; i++)
            length = length * 256 + rest.data[i];
        if (rest.size < GRPC_PREFIX_SIZE + length)
            break;
        rest = bytes_after(rest, GRPC_PREFIX_SIZE + length);
    }

    struct grpc_framing framing = {0};
    for (size_t at = 0; at < body.size; at += step)
        grpc_framing_feed(&framing,
                          (bytes){body.data + at, body.size - at < step ? body.size - at : step});
    assert(framing.messages == messages && framing.partial == rest.size && framing.flags == flags);
    assert(grpc_single_message(body, &message) == (messages == 1 && !rest.size && !flags));
}

static void check_relay(bytes input)
{
    static const char *const names[] = {"csimux-replica", "csimux-outcome", "csimux-reason",
                                        "csimux-fence", "csimux-exporter"};
    struct buffer list = {0}, written = {0};
    while (input.size) {
        bytes name = bytes_of(TAKE_ONE_OF(&input, names));
        headers_add(&list, (struct header){name, take_chunk(&input), false});
    }
    struct exporter_report report, again;
    if (exporter_read(&list, &report)) {
        bytes outcome = headers_find(&list, names[1]);
        assert(is_readable(bytes_of(report.reason)));
        assert((report.state == ROUTER_LIVE) == bytes_are(headers_find(&list, names[0]), "live"));
        assert((report.outcome == ROUTER_OUTCOME_NOT_RUN) == bytes_are(outcome, "not-run"));
        assert((report.outcome == ROUTER_OUTCOME_NONE) == !outcome.data);
        exporter_write(&written, report.state, report.reason, report.outcome);
        assert(exporter_read(&written, &again));
        assert(again.state == report.state && again.outcome == report.outcome);
    }
    buffer_free(&list);
    buffer_free(&written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bytes input = {data, size};
    check_timeout(input);
    check_message(input);
    check_framing(input, 1 + size % 7);
    check_framing(input, size);
    check_relay(input);
    return 0;
}
