/* The far end of one of csimux's connections. */
#ifndef TESTS_FUZZ_PEER_H
#define TESTS_FUZZ_PEER_H

#include "proxy/wire/headers.h"
#include "tests/fuzz/fuzz.h"

struct peer {
    int fd;                   /* -1 once closed */
    nghttp2_session *session; /* reads what csimux sends; NULL to discard it */
    struct buffer unsent;
    bool stalled;  /* neither reads nor writes */
    bool tampered; /* it sent arbitrary bytes, so its session cannot judge the answer */
};

/* The session asserts that csimux keeps to HTTP/2. It takes `callbacks`, and its user data is the
 * peer. */
void peer_start_session(struct peer *peer, bool is_server, nghttp2_session_callbacks *callbacks);
/* Returns whether any bytes moved. */
bool peer_exchange(struct peer *peer);
void peer_close(struct peer *peer);

/* These write past the session, which would refuse to break the rules. */
void peer_send(struct peer *peer, uint8_t type, uint8_t flags, int32_t stream, bytes payload);
void peer_send_reset(struct peer *peer, int32_t stream, uint8_t code);
/* Takes the header list. */
void peer_send_headers(struct peer *peer, int32_t stream, struct buffer *list, bool last);
void peer_send_any_frame(struct peer *peer, bytes *input);
void peer_send_any_bytes(struct peer *peer, bytes *input);

#endif
