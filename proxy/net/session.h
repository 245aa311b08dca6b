/* nghttp2 sessions, set up for the habits of real gRPC peers. */
#ifndef PROXY_NET_SESSION_H
#define PROXY_NET_SESSION_H

#include <nghttp2/nghttp2.h>
#include <stdbool.h>

/* nghttp2's HTTP checks are off, so the callbacks must make their own. A client session also
 * leaves window updates to its callbacks. `*heap` counts the bytes that the session holds. */
nghttp2_session *session_new(bool is_server, const nghttp2_session_callbacks *callbacks,
                             void *user_data, size_t *heap);
nghttp2_session_callbacks *session_new_callbacks(void);

#endif
