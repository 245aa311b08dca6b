/* A call's request and its reply. Both are counted, because either can outlive the stream that
 * brought it: a detach outlives its caller, and one reply serves every caller of a shared call. */
#ifndef PROXY_WIRE_MESSAGE_H
#define PROXY_WIRE_MESSAGE_H

#include "proxy/wire/csi.h"

struct replica_stream;

struct request {
    unsigned references;
    const struct csi_method *method;
    struct buffer path;    /* only for a method that is not CSI's */
    struct buffer headers; /* those to pass on */
    struct buffer body;    /* framed, and kept whole so that it can be sent again */
    struct buffer keys;    /* what the router borrows */
    size_t volume_size;    /* with which those begin */
    bool complete;
    bool is_own;                    /* csimux itself is the caller, and wants the reply whole */
    struct reply *refusal;          /* of a Publish, kept while its volume is being repaired */
    bool has_own_type;              /* `headers` holds a content-type other than the plain one */
    struct replica_stream *waiting; /* the stream that has sent all there is so far */
    const char *failure;            /* why csimux failed it, if it did */
    size_t charged;
    uint8_t header_storage[192], body_storage[128], key_storage[96];
};

struct reply {
    unsigned references;
    struct buffer headers, trailers; /* without :status and grpc-status */
    struct buffer body;
    size_t released;               /* how much of `body` a client may be sent */
    struct replica_stream *source; /* to be told what has been passed on, while it is streaming */
    bool complete, trailers_only, has_own_type;
    int code;
    size_t charged;
    uint8_t header_storage[96], trailer_storage[32], body_storage[96];
};

struct request *request_new(const struct csi_method *method);
struct request *request_hold(struct request *request);
void request_drop(struct request *request);
/* Brings the budget up to date with the buffers. */
void request_recharge(struct request *request);

struct reply *reply_new(void);
/* An OK with one message. */
struct reply *reply_new_message(bytes message);
/* Trailers only. `text` may be NULL. */
struct reply *reply_new_error(int code, const char *text);
/* Of a complete reply that has no headers. */
struct reply *reply_copy(const struct reply *reply);
struct reply *reply_hold(struct reply *reply);
void reply_drop(struct reply *reply);
void reply_recharge(struct reply *reply);
/* Ends the reply with csimux's own status, in place of any that it had. */
void reply_set_error(struct reply *reply, int code, const char *text);
/* The decoded grpc-message. */
void reply_add_status_text(const struct reply *reply, struct buffer *out);

#endif
