/* A volume's explanation as lines of plain text, which the terminal and the page each lay out. It
 * is made from JSON that may be another release's, or not csimux's at all. */
#ifndef REPORT_EXPLANATION_LINES_H
#define REPORT_EXPLANATION_LINES_H

#include "proxy/base/json.h"

enum line_kind {
    LINE_HEADING,
    LINE_TEXT,
    LINE_COMMAND
};

/* `now` is in microseconds since 1970. A label is empty where a line goes on from the last. */
void explanation_each_line(const json_t *explanation, int64_t now,
                           void (*visit)(void *, enum line_kind, const char *label, bytes text),
                           void *context);

#endif
