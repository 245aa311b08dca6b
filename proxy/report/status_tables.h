/* The status as tables of plain text, which the terminal and the page each lay out. */
#ifndef PROXY_REPORT_STATUS_TABLES_H
#define PROXY_REPORT_STATUS_TABLES_H

#include "proxy/base/buffer.h"

enum {
    MAX_COLUMNS = 8
};
enum {
    TABLE_REPLICAS,
    TABLE_SUSPECTS,
    TABLE_FENCES,
    TABLE_CALLS,
    TABLE_EVENTS,
    TABLES
};
/* In the table of replicas. A heartbeat is one of BEAT_MARKS, by enum router_beat. */
enum {
    STATE_COLUMN = 0,
    BEATS_COLUMN = 3
};
#define BEAT_MARKS " +!x"

struct table {
    const char *title;
    size_t columns, rows; /* not counting the row of headings, which comes first */
    uint64_t total;       /* rows there would be if the table were not cut */
    struct buffer cells;  /* printable ASCII, each ended by a NUL */
};

struct tables {
    struct table each[TABLES];
    size_t beats; /* how many to show */
};

void tables_build(struct tables *tables, size_t max_rows, size_t beats);
void tables_free(struct tables *tables);
/* The process's version, plugin and certificate, on one line. */
void tables_add_byline(struct buffer *out);

#endif
