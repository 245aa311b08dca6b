/* Replicas, or exporters, that answer a strict client's calls with anything at all. */
#include "proxy/wire/grpc.h"
#include "tests/fuzz/stage.h"

/* One of the newest calls, which is forgotten if this move ends it. With none, a closed peer. */
static struct held_call take_call(uint8_t choice, bool ends)
{
    static struct peer closed = {.fd = -1};
    if (!replicas.held_count)
        return (struct held_call){.peer = &closed, .request = -1};
    size_t index = replicas.held_count - 1 - choice % replicas.held_count;
    struct held_call call = replicas.held[index];
    if (ends)
        replicas_forget(index);
    return call;
}

static void add_unless_null(struct buffer *list, const char *name, const char *value)
{
    if (value)
        headers_add_text(list, name, value);
}

static bool reads_as_zero(bytes value)
{
    return contains(value, bytes_of("0")) && !contains(value, bytes_of("1"));
}

static void send_headers(bytes *input)
{
    static const char *const codes[] = {NULL, "0", "14", "9"};
    static const char *const states[] = {NULL, "live", "unready", "silent", "down"};
    static const char *const outcomes[] = {NULL, "not-run", "lost", "unknown"};
    static const char *const names[] = {"csimux-reason", "grpc-message", "grpc-status",
                                        ":status",       "content-type", "csimux-outcome"};
    uint8_t choice = take_byte(input), shape = take_byte(input);
    struct held_call call = take_call(choice, shape & 1);
    struct buffer list = {0};
    add_unless_null(&list, ":status", shape & 6 ? "200" : NULL);
    add_unless_null(&list, "grpc-status", TAKE_ONE_OF(input, codes));
    add_unless_null(&list, "csimux-replica", TAKE_ONE_OF(input, states));
    add_unless_null(&list, "csimux-outcome", TAKE_ONE_OF(input, outcomes));
    add_any_headers(&list, input, names, COUNT_OF(names));
    if (call.request >= 0 && reads_as_zero(headers_find(&list, "grpc-status")))
        strict.earned_ok[call.request] = true;
    peer_send_headers(call.peer, call.stream, &list, shape & 1);
}

static void send_data(bytes *input)
{
    static uint8_t large[16 * 1024] = {0, 0, 0, 0x3f, 0xfb}; /* one message that fills a frame */
    uint8_t choice = take_byte(input), last = take_byte(input) % 2;
    struct held_call call = take_call(choice, last);
    for (int frames = take_byte(input) % 12 - 6; frames > 0; frames--)
        peer_send(call.peer, NGHTTP2_DATA, 0, call.stream, (bytes){large, sizeof large});
    peer_send(call.peer, NGHTTP2_DATA, last, call.stream, take_chunk(input));
}

static void reset_stream(bytes *input)
{
    struct held_call call = take_call(take_byte(input), true);
    peer_send_reset(call.peer, call.stream, take_byte(input));
}

static void go_away(bytes *input)
{
    uint8_t choice = take_byte(input);
    struct held_call call = take_call(choice / 2, false);
    int32_t last = replicas.held_count ? call.stream - (choice % 2 && call.stream > 1) * 2 : 0;
    uint8_t payload[8] = {0, 0, (uint8_t)(last >> 8), (uint8_t)last};
    peer_send(replicas.held_count ? call.peer : replicas.newest[0], NGHTTP2_GOAWAY, 0, 0,
              (bytes){payload, sizeof payload});
}

static void change_condition(bytes *input)
{
    uint8_t choice = take_byte(input);
    struct peer *peer = replicas.newest[choice / 8 % REPLICAS];
    nghttp2_settings_entry limit = {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, choice / 16 % 4};
    if (choice % 4 == 0) {
        peer_close(peer);
    } else if (choice % 4 == 1) {
        peer->stalled = !peer->stalled;
    } else if (choice % 4 == 2) {
        replicas.first_holds_heartbeats = !replicas.first_holds_heartbeats;
    } else if (peer->session) {
        peer->tampered = true; /* the session may not see a stream end, and so miscount */
        nghttp2_submit_settings(peer->session, NGHTTP2_FLAG_NONE, &limit, 1);
    }
}

/* Arbitrary bytes might spell an OK for any call. */
static struct peer *unaccountable(void)
{
    memset(strict.earned_ok, true, sizeof strict.earned_ok);
    return replicas.newest[0];
}

static void send_frame(bytes *input)
{
    peer_send_any_frame(unaccountable(), input);
}

static void send_bytes(bytes *input)
{
    peer_send_any_bytes(unaccountable(), input);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static stage_move *const moves[] = {send_headers, send_headers,     send_data,  reset_stream,
                                        go_away,      change_condition, send_frame, send_bytes};
    stage_play((bytes){data, size}, moves, COUNT_OF(moves), true);
    return 0;
}
