/* The status for a terminal. */
#ifndef REPORT_STATUS_TEXT_H
#define REPORT_STATUS_TEXT_H

#include "proxy/base/json.h"

/* Printable ASCII and newlines, and escapes for colour if `coloured`. */
void status_text_write(struct buffer *out, const json_t *status, bool uncut, bool coloured);
/* Only the status's `audit`, as `csimux audit` prints it. */
void status_text_write_audit(struct buffer *out, json_t *audit);
void status_text_write_explanation(struct buffer *out, const json_t *explanation, int64_t now);

#endif
