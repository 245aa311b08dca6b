/* gRPC calls, one at a time, from a command to the csimux at --listen. */
#ifndef CLI_SOCKET_CALL_H
#define CLI_SOCKET_CALL_H

#include "proxy/base/json.h"
#include "proxy/config/options.h"
#include "proxy/net/channel.h"

struct socket_call {
    struct transport transport;
    struct endpoint *endpoint;
    bool is_quiet;                /* about a long wait */
    struct replica_stream stream; /* has the reply, if `end` is ROUTER_END_ANSWERED */
    enum router_end end;

    struct channel *channel;
    struct event *timer;
    router_time started;
    bool done;
    struct buffer problem;
};

/* Returns 0, or an exit code with `error`. Call `socket_call_free` either way. */
int socket_call_prepare(struct socket_call *call, struct options *options, struct buffer *error);
/* Takes the request, and waits for its end. It says so on stderr while that takes long. */
void socket_call_make(struct socket_call *call, struct request *request, router_time timeout);
/* For a call that was not answered. */
void socket_call_explain(struct socket_call *call, struct buffer *error);
/* The answer of a control call, if it is OK and has that member; otherwise NULL. */
json_t *socket_call_json(const struct socket_call *call, const char *member);
/* For a control call that gave no usable answer. */
void socket_call_explain_control(struct socket_call *call, const char *command,
                                 struct buffer *error);
void socket_call_free(struct socket_call *call);

#endif
