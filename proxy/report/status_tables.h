/* The status as tables of plain text, which the terminal and the page each lay out. They are made
 * from its JSON, which may be another release's or not csimux's at all. */
#ifndef REPORT_STATUS_TABLES_H
#define REPORT_STATUS_TABLES_H

#include "proxy/base/json.h"

enum {
    MAX_COLUMNS = 8,
    STATUS_TABLES = 7
};

enum tone {
    TONE_PLAIN,
    TONE_GOOD,
    TONE_WARN,
    TONE_BAD
};

struct cell {
    struct buffer text; /* as from `text_add_plain` */
    enum tone tone;
    bool is_command;
    const json_t *beats; /* if it shows a replica's heartbeats, for `status_beat` */
};

struct table {
    const char *title;
    bool is_optional;     /* that it has no rows does not mean that there are none */
    size_t columns, rows; /* not counting the row of headings, which comes first */
    uint64_t total;       /* rows there would be if the table were not cut */
    struct cell (*cells)[MAX_COLUMNS];
};

/* The tables borrow from `status`. */
void status_tables_build(struct table tables[STATUS_TABLES], const json_t *status, size_t max_rows);
void status_tables_free(struct table tables[STATUS_TABLES]);

int64_t status_time(const json_t *status); /* or 0 */
/* Of a health word, a replica's state or a heartbeat. */
enum tone status_tone(bytes word);
/* The heartbeat so many before the latest; TONE_PLAIN if there was none. */
enum tone status_beat(const json_t *beats, size_t before_latest);
/* The process's version, plugin and certificate, on one line. */
void status_add_byline(struct buffer *out, const json_t *status);
/* Which front it is, and where its ledger lives. */
enum tone status_add_ledger(struct buffer *out, const json_t *status);
/* What the last audit found. Adds nothing where there are no audits. */
enum tone status_add_audit(struct buffer *out, const json_t *status);

#endif
