/* The metadata between a front and an exporter. Releases must keep understanding it. */
#ifndef PROXY_WIRE_EXPORTER_PROTOCOL_H
#define PROXY_WIRE_EXPORTER_PROTOCOL_H

#include "proxy/base/buffer.h"

#define EXPORTER_FRONT_HEADER "csimux-front"

/* What became of a call that the exporter itself failed. */
enum exporter_outcome {
    RELAY_ANSWERED, /* no such failure */
    RELAY_NOT_RUN,
    RELAY_LOST,    /* the replica's own connection closed */
    RELAY_UNKNOWN, /* it may still be running */
};

struct exporter_report {
    enum router_state state;
    char reason[ROUTER_REASON_SIZE];
    enum exporter_outcome outcome;
};

/* Whether the name is one of the four, none of which is ever passed on. */
bool exporter_is_header(bytes name);
/* Both take a header list. Reading returns false if it holds no report. */
void exporter_write(struct buffer *list, enum router_state state, const char *reason,
                    enum exporter_outcome outcome);
bool exporter_read(const struct buffer *list, struct exporter_report *report);

#endif
