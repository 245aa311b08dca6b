/* The metadata between a front and an exporter. Releases must keep understanding it. A peer
 * passes on names that it does not know, so each side sends only those of the other's version. */
#ifndef WIRE_EXPORTER_PROTOCOL_H
#define WIRE_EXPORTER_PROTOCOL_H

#include "proxy/base/buffer.h"

#define EXPORTER_FRONT_HEADER "csimux-front"
#define EXPORTER_FRONT_VERSION "2"
#define EXPORTER_TICKET_HEADER "csimux-attempt"
enum {
    EXPORTER_LONGEST_NODE = 256,
    EXPORTER_TICKET_SIZE = 4 * 17 + 2,
};

/* An exporter's own fence, which stopped the call. */
struct exporter_fence {
    bool present;
    enum router_kind kind;
    router_time time_left; /* or ROUTER_NEVER */
    bool let_go;
    size_t node_size;
    uint8_t node[EXPORTER_LONGEST_NODE]; /* for people to read, so perhaps cut */
};

/* What an exporter says of itself. */
struct exporter_profile {
    struct router_location location; /* of its replica; all zeroes if that cannot be read */
    bool last_resort;                /* that is not live, but takes calls */
    int64_t certificate_expiry;      /* of the one now in force, in seconds since 1970; or 0 */
    size_t hop_count;
    struct router_hop hops[ROUTER_MAX_REACH]; /* the csimuxes that it leads to */
};

/* What an exporter adds to each answer of its own. */
struct exporter_report {
    enum router_state state;
    char reason[ROUTER_REASON_SIZE];
    enum router_outcome outcome;
    struct exporter_fence fence;
    struct exporter_profile profile;
};

/* Whether the name is one of this protocol's, none of which is ever passed on. */
bool exporter_is_header(bytes name);

bytes exporter_write_ticket(const struct router_ticket *ticket, char storage[EXPORTER_TICKET_SIZE]);
bool exporter_read_ticket(bytes value, struct router_ticket *ticket);

/* These take a header list. */
void exporter_write_profile(struct buffer *list, const struct exporter_profile *profile);
void exporter_write(struct buffer *list, enum router_state state, const char *reason,
                    enum router_outcome outcome);
void exporter_write_fence(struct buffer *list, const struct router_fence_view *fence,
                          router_time now);
/* Returns false if the list holds no report. */
bool exporter_read(const struct buffer *list, struct exporter_report *report);

#endif
