/* A client and an HTTP visitor that do anything at all, beside a strict client and sound replicas.
 */
#include "tests/fuzz/stage.h"

static int32_t last_stream;

static struct peer *connected(void)
{
    if (wild_client.fd < 0) {
        wild_client.fd = stage_dial();
        last_stream = -1;
        buffer_add_text(&wild_client.unsent, NGHTTP2_CLIENT_MAGIC);
        peer_send(&wild_client, NGHTTP2_SETTINGS, 0, 0, (bytes){0});
    }
    return &wild_client;
}

static int32_t take_stream(bytes *input)
{
    int32_t stream = last_stream - 2 * (take_byte(input) % 8);
    return stream > 0 ? stream : 1;
}

static void make_call(bytes *input)
{
    static const char *const names[] = {"grpc-timeout",  "csimux-front", "grpc-encoding",
                                        "authorization", ":path",        "content-type"};
    struct peer *peer = connected();
    uint8_t request = take_byte(input), shape = take_byte(input) % 8;
    struct buffer list = {0}, body = {0};
    if (shape != 7)
        request_add_headers(&list, request);
    add_any_headers(&list, input, names, COUNT_OF(names));
    peer_send_headers(peer, last_stream += 2, &list, shape == 6);
    request_add_body(&body, request);
    if (shape < 3)
        peer_send(peer, NGHTTP2_DATA, shape < 2, last_stream, buffer_bytes(&body));
    buffer_free(&body);
    /* The strict client may share this call, and its number may be missing or changed. */
    memset(strict.earned_ok, true, sizeof strict.earned_ok);
}

static void send_data(bytes *input)
{
    struct peer *peer = connected();
    int32_t stream = take_stream(input);
    uint8_t last = take_byte(input) % 2, repeats = take_byte(input) % 8;
    bytes data = take_chunk(input);
    for (int left = repeats * repeats; left >= 0; left--)
        peer_send(peer, NGHTTP2_DATA, last && !left, stream, data);
}

static void reset_stream(bytes *input)
{
    struct peer *peer = connected();
    int32_t stream = take_stream(input);
    peer_send_reset(peer, stream, take_byte(input));
}

static void hang_up_or_stall(bytes *input)
{
    if (take_byte(input) % 2)
        peer_close(&wild_client);
    else
        wild_client.stalled = !wild_client.stalled;
}

static void send_frame(bytes *input)
{
    peer_send_any_frame(connected(), input);
}

static void send_bytes(bytes *input)
{
    if (wild_client.fd < 0)
        wild_client.fd = stage_dial(); /* with no greeting */
    peer_send_any_bytes(&wild_client, input);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static stage_move *const moves[] = {make_call,        make_call,     send_data,  reset_stream,
                                        hang_up_or_stall, visitor_speak, send_frame, send_bytes};
    last_stream = -1;
    stage_play((bytes){data, size}, moves, COUNT_OF(moves), false);
    return 0;
}
