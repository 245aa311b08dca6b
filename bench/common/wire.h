// Moves an nghttp2 session's bytes over a socket, with one gathered write per loop pass.
#pragma once

#include <event2/event.h>
#include <nghttp2/nghttp2.h>
#include <openssl/ssl.h>
#include <stdbool.h>

struct wire {
    // Set by the owner before wire_start(). The wire then owns fd, tls and session.
    int fd;
    SSL *tls; // NULL, or past its handshake
    nghttp2_session *session;
    void (*on_end)(void *owner); // never called from inside an nghttp2 callback
    void *owner;

    struct event *readable;
    struct event *writable;
    struct evbuffer *unsent;
};

// Precise timers cost a system call per loop pass.
struct event_base *wire_event_base(bool precise_timers);

// Session options for both roles. The caller frees them.
nghttp2_option *wire_options(void);

// Sends the SETTINGS, with flow-control windows too large to matter.
void wire_start(struct wire *wire, struct event_base *base, uint32_t max_streams);

// Call after submitting frames from outside this wire's own nghttp2 callbacks.
void wire_flush_soon(struct wire *wire);

// No stream-close callbacks follow.
void wire_close(struct wire *wire);
