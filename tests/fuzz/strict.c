#include "proxy/base/text.h"
#include "proxy/core/core.h"
#include "tests/fuzz/stage.h"

struct strict_client strict;

static struct call {
    int32_t stream;
    uint8_t request;
    bool cancelled, over;
    size_t statuses;
    uint64_t code;
} calls[64];
static size_t call_count;

int stage_dial(void)
{
    int ends[2];
    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    client_accept(&stage_core->clients, ends[0], false, NULL);
    return ends[1];
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *argument)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    assert(!exporter_is_header((bytes){name, name_size}));
    if (bytes_are((bytes){name, name_size}, "grpc-status")) {
        assert(frame->hd.flags & NGHTTP2_FLAG_END_STREAM);
        assert(text_to_number((bytes){value, value_size}, INT32_MAX, &call->code));
        call->statuses++;
    }
    return 0;
}

static int on_closed(nghttp2_session *session, int32_t stream, uint32_t error, void *argument)
{
    struct call *call = nghttp2_session_get_stream_user_data(session, stream);
    if (call->cancelled)
        return 0;
    assert(error == NGHTTP2_NO_ERROR && call->statuses == 1);
    bool may_be_local = csi_index(request_method(call->request)) <= CSI_HEALTH_CHECK;
    assert(call->code != GRPC_OK || may_be_local || strict.earned_ok[call->request]);
    call->over = true;
    strict.waiting--;
    strict.succeeded += call->code == GRPC_OK;
    return 0;
}

static ssize_t read_body(nghttp2_session *session, int32_t stream, uint8_t *out, size_t capacity,
                         uint32_t *flags, nghttp2_data_source *source, void *argument)
{
    const struct call *call = source->ptr;
    struct buffer body = {out, 0, capacity, true};
    request_add_body(&body, call->request);
    assert(body.borrowed);
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)body.size;
}

void strict_start(void)
{
    strict = (struct strict_client){.peer.fd = stage_dial()};
    call_count = 0;
    nghttp2_session_callbacks *callbacks;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_closed);
    peer_start_session(&strict.peer, false, callbacks);
}

void strict_call(uint8_t request, const char *timeout)
{
    assert(call_count < COUNT_OF(calls));
    struct buffer list = {0};
    request_add_headers(&list, request);
    if (timeout)
        headers_add_text(&list, "grpc-timeout", timeout);
    struct header_block block;
    header_block_init(&block);
    header_block_add_list(&block, &list);

    struct call *call = &calls[call_count++];
    *call = (struct call){.request = request_identity(request)};
    const nghttp2_data_provider body = {.source.ptr = call, .read_callback = read_body};
    call->stream = nghttp2_submit_request(strict.peer.session, NULL, HEADER_BLOCK_ARGUMENTS(block),
                                          &body, call);
    strict.waiting++;
    header_block_free(&block);
    buffer_free(&list);
}

void strict_cancel(uint8_t choice)
{
    struct call *call = call_count ? &calls[call_count - 1 - choice % call_count] : NULL;
    if (!call || call->cancelled || call->over)
        return;
    call->cancelled = true;
    strict.waiting--;
    nghttp2_submit_rst_stream(strict.peer.session, NGHTTP2_FLAG_NONE, call->stream, NGHTTP2_CANCEL);
}
