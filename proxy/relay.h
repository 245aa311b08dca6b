/* The metadata between a front and an exporter. Releases must keep understanding it. */
#ifndef PROXY_RELAY_H
#define PROXY_RELAY_H

#include "proxy/buffer.h"

#define RELAY_FRONT_HEADER "csimux-front"

/* What became of a call that the exporter itself failed. */
enum relay_outcome {
    RELAY_ANSWERED, /* no such failure */
    RELAY_NOT_RUN,
    RELAY_LOST,    /* the replica's own connection closed */
    RELAY_UNKNOWN, /* it may still be running */
};

struct relay_report {
    enum router_state state;
    char reason[ROUTER_REASON_SIZE];
    enum relay_outcome outcome;
};

/* Whether the name is one of the four, none of which is ever passed on. */
bool relay_is_header(bytes name);
/* Both take a header list. Reading returns false if it holds no report. */
void relay_write(struct buffer *list, enum router_state state, const char *reason,
                 enum relay_outcome outcome);
bool relay_read(const struct buffer *list, struct relay_report *report);

#endif
