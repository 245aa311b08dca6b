#include "proxy/net/session.h"

#include "proxy/base/memory.h"
#include "proxy/wire/headers.h"

#include <malloc.h>

#ifndef HAVE_NGHTTP2_RESET_RATE_LIMIT
#define nghttp2_option_set_stream_reset_rate_limit(...) ((void)0)
#endif
#ifndef HAVE_NGHTTP2_GLITCH_RATE_LIMIT
#define nghttp2_option_set_glitch_rate_limit(...) ((void)0)
#endif
#ifndef HAVE_NGHTTP2_MAX_CONTINUATIONS
#define nghttp2_option_set_max_continuations(...) ((void)0)
#endif

static void *counted(void *memory, size_t *heap)
{
    *heap += malloc_usable_size(memory);
    return memory;
}

static void *allocate(size_t size, void *heap)
{
    return counted(memory_allocate(size), heap);
}

static void *allocate_zeroed(size_t count, size_t size, void *heap)
{
    return counted(memory_zeroed(count * size), heap);
}

static void *resize(void *memory, size_t size, void *heap)
{
    *(size_t *)heap -= malloc_usable_size(memory);
    return counted(memory_resize(memory, size), heap);
}

static void release(void *memory, void *heap)
{
    *(size_t *)heap -= malloc_usable_size(memory);
    free(memory);
}

nghttp2_session *session_new(bool is_server, const nghttp2_session_callbacks *callbacks,
                             void *user_data, size_t *heap)
{
    nghttp2_mem allocator = {heap, allocate, release, allocate_zeroed, resize};
    nghttp2_option *option;
    if (nghttp2_option_new(&option) != 0)
        memory_exhausted();
    /* Its checks would reset grpc-go's socket path as :authority, and a trailing space. */
    nghttp2_option_set_no_http_messaging(option, 1);
    nghttp2_option_set_no_closed_streams(option, 1);
    nghttp2_option_set_no_auto_window_update(option, !is_server);
    nghttp2_option_set_max_send_header_block_length(option, 16 * MAX_HEADER_SIZE);
    /* A sidecar may cancel thousands of calls at once, and exits if it loses its connection. */
    nghttp2_option_set_stream_reset_rate_limit(option, UINT32_MAX, UINT32_MAX);
    /* Frames that cross a refusal or a reset count as glitches, and come in thousands too. */
    nghttp2_option_set_glitch_rate_limit(option, UINT32_MAX, UINT32_MAX);
    nghttp2_option_set_max_continuations(option, 128);

    nghttp2_session *session;
    int result = (is_server ? nghttp2_session_server_new3 : nghttp2_session_client_new3)(
        &session, callbacks, user_data, option, &allocator);
    nghttp2_option_del(option);
    if (result != 0)
        memory_exhausted();
    return session;
}

nghttp2_session_callbacks *session_new_callbacks(void)
{
    nghttp2_session_callbacks *callbacks;
    if (nghttp2_session_callbacks_new(&callbacks) != 0)
        memory_exhausted();
    return callbacks;
}
