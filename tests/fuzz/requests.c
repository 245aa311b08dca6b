#include "proxy/wire/grpc.h"
#include "tests/fuzz/stage.h"

#include <stdio.h>

const struct csi_method *request_method(uint8_t request)
{
    size_t choice = request % 64; /* mostly attaches and detaches */
    return &csi_methods[choice < CSI_CONTROL ? choice : CSI_PUBLISH + choice % 2];
}

void request_add_headers(struct buffer *list, uint8_t request)
{
    headers_add_text(list, ":method", "POST");
    headers_add_text(list, ":scheme", "http");
    headers_add_text(list, ":authority", "localhost");
    headers_add(list, (struct header){bytes_of(":path"), request_method(request)->path, false});
    headers_add_text(list, "content-type", GRPC_CONTENT_TYPE);
    /* Requests that are alike get one number, since they may share an answer. */
    char number[4];
    snprintf(number, sizeof number, "%u", request_identity(request));
    headers_add_text(list, "request", number);
}

uint8_t request_identity(uint8_t request)
{
    return (uint8_t)(request / 64 * 64 + csi_index(request_method(request)));
}

void request_add_body(struct buffer *body, uint8_t request)
{
    csi_write_unpublish(body, bytes_of(request & 64 ? "vol-1" : "vol-2"),
                        bytes_of(request & 128 ? "node-1" : "node-2"), &(struct buffer){0});
}

void add_any_headers(struct buffer *list, bytes *input, const char *const *names, size_t count)
{
    for (size_t left = take_byte(input) % 8; left; left--) {
        size_t choice = take_byte(input) % (count + 1);
        bytes name = choice < count ? bytes_of(names[choice]) : take_chunk(input);
        headers_add(list, (struct header){name, take_chunk(input), false});
    }
}
