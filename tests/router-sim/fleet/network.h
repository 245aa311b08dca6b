/* Connections: ordered pipes of HTTP/2-like frames, between hosts that can be cut off. */
#ifndef TESTS_ROUTER_SIM_FLEET_NETWORK_H
#define TESTS_ROUTER_SIM_FLEET_NETWORK_H

#include "tests/router-sim/fleet/process.h"

enum frame_type {
    FRAME_CONNECTED, /* these two come from the kernel, even for a frozen peer */
    FRAME_CLOSED,
    FRAME_PING,
    FRAME_PONG,
    FRAME_GOAWAY, /* `stream` is the last that will be served */
    FRAME_PLUGIN_INFO,
    FRAME_PROBE,
    FRAME_CALL,
    FRAME_PART, /* of a long answer */
    FRAME_REPLY,
    FRAME_QUESTIONS, /* to an exporter, and its answer */
    FRAME_VOUCHED,
    FRAME_REFUSE, /* these three reset a stream */
    FRAME_CANCEL,
    FRAME_RESET,
};

struct operation {
    enum router_kind kind;
    int volume, node;     /* for a create or a delete: the disk, and 0 */
    bool is_for_snapshot; /* which has the volume's name, in another key space */
    bool is_of_volume;    /* a delete, of a volume and not a disk; the provider ignores it */
    bool crashes_replica;
    bool other_secret;
    bool single_node; /* a Publish that says so, of a multi-node volume */
};

struct frame {
    enum frame_type type;
    int stream;
    bool is_refusal; /* of a connection */

    /* A call. */
    struct operation operation;
    bool relayed;
    router_time timeout; /* counted from when it is read; 0 for none */
    struct router_ticket ticket;
    struct questions *questions;

    /* A reply. */
    int code;
    bool ready;
    const char *plugin;
    bool last_resort; /* from an exporter: its replica is not live, but takes calls */
    bool has_report;  /* an exporter made this reply itself, and adds these */
    enum router_state state;
    enum router_outcome outcome;
    uint64_t key, exporter, seat;

    /* Not on the wire: only the trace and the checks may read these. */
    router_time arrived;     /* in the socket, perhaps long before it is read */
    int order;               /* the orchestrator's number for its call */
    struct attempt *attempt; /* that sent this call, or that got this reply from below */
    struct work *work;       /* whose result this reply is */
    struct caller *caller;   /* that this reply is for */
};

/* One end of a connection. */
struct socket {
    LIST_ENTRY(socket) in_process;
    struct process *process;
    struct socket *peer; /* NULL if nobody listened */
    int peer_host;
    bool accepted, closed;
    bool severed;           /* nothing more that it writes arrives */
    router_time mute_until; /* nothing that is written to it arrives sooner */

    STAILQ_HEAD(, packet) inbox; /* on the way, or arrived and unread */
    router_time last_arrival;
    struct task read;
    void (*receive)(struct socket *socket, const struct frame *frame);
    void *owner;

    int last_stream; /* the latest that it has served */
    bool going_away;
};

struct socket *socket_dial(struct process *from, const struct service *to,
                           void (*receive)(struct socket *, const struct frame *), void *owner);
void socket_write(struct socket *socket, struct frame frame);
/* A socket is also closed as FRAME_CLOSED is read from it. */
void socket_close(struct socket *socket);
void socket_go_away(struct socket *socket);
bool socket_awaits_call_on(const struct socket *socket, struct operation volume);

/* Faults. */
void hosts_cut_off(int host, int other, router_time until);
void connection_mute(struct socket *socket, router_time until);
void connection_sever(struct socket *socket); /* each end is told that the other has closed */

static inline bool is_local(const struct socket *socket)
{
    return socket->peer_host == socket->process->service->host;
}

#endif
