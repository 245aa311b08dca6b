#include "proxy/report/status_text.h"

#include "proxy/base/text.h"
#include "proxy/report/explanation_lines.h"
#include "proxy/report/status_tables.h"

enum {
    MAX_ROWS = 20,
    BEATS = 10,
    LONGEST_SUMMARY = 16 * 1024
};
#define BOLD "1"

static const char *const COLOURS[] = {
    [TONE_PLAIN] = NULL, [TONE_GOOD] = "32", [TONE_WARN] = "33", [TONE_BAD] = "31"};

static void paint(struct buffer *out, const char *text, const char *style, bool coloured)
{
    if (coloured && style)
        buffer_format(out, "\033[%sm%s\033[0m", style, text);
    else
        buffer_add_text(out, text);
}

static void draw_beats(struct cell *cell)
{
    static const char marks[] = {
        [TONE_PLAIN] = ' ', [TONE_GOOD] = '+', [TONE_WARN] = '!', [TONE_BAD] = 'x'};
    for (size_t before = BEATS; before--;)
        buffer_add_char(&cell->text, marks[status_beat(cell->beats, before)]);
}

static void write_table(struct buffer *out, const struct table *table, bool coloured)
{
    size_t widths[MAX_COLUMNS] = {0};
    for (size_t row = 0; row <= table->rows; row++) {
        for (size_t column = 0; column < table->columns; column++) {
            struct cell *cell = &table->cells[row][column];
            if (cell->beats)
                draw_beats(cell);
            size_t width = text_width(buffer_bytes(&cell->text));
            widths[column] = width > widths[column] ? width : widths[column];
        }
    }

    buffer_add_char(out, '\n');
    paint(out, table->title, BOLD, coloured);
    for (size_t row = 0; row <= table->rows; row++) {
        buffer_add_char(out, '\n');
        for (size_t column = 0, padding = 0; column < table->columns; column++) {
            struct cell *cell = &table->cells[row][column];
            buffer_format(out, "  %*s", (int)padding, "");
            paint(out, buffer_text(&cell->text), COLOURS[cell->tone], coloured);
            padding = widths[column] - text_width(buffer_bytes(&cell->text));
        }
    }
    buffer_add_char(out, '\n');
    if (table->total > table->rows)
        buffer_format(out, "  ... and %llu more\n",
                      (unsigned long long)(table->total - table->rows));
}

static void write_tables(struct buffer *out, const json_t *status, size_t max_rows, bool coloured)
{
    struct table tables[STATUS_TABLES];
    status_tables_build(tables, status, max_rows);
    for (size_t i = 0; i < STATUS_TABLES; i++) {
        if (tables[i].rows)
            write_table(out, &tables[i], coloured);
    }
    status_tables_free(tables);
}

static void write_line(struct buffer *out, const json_t *status,
                       enum tone (*add)(struct buffer *, const json_t *), bool coloured)
{
    struct buffer line = {0};
    enum tone tone = add(&line, status);
    paint(out, buffer_text(&line), COLOURS[tone], coloured);
    buffer_add_text(out, line.size ? "\n" : "");
    buffer_free(&line);
}

void status_text_write_audit(struct buffer *out, json_t *audit)
{
    json_t *status = json_pack("{sO}", "audit", audit);
    text_add_plain(out, json_text_at(audit, "summary"), LONGEST_SUMMARY);
    buffer_add_char(out, '\n');
    write_tables(out, status, SIZE_MAX, false);
    json_decref(status);
}

static void write_explanation_line(void *out, enum line_kind kind, const char *label, bytes text)
{
    buffer_format(out, kind == LINE_HEADING ? "%s%.*s\n" : "  %-11s %.*s\n", label, (int)text.size,
                  text.data);
}

void status_text_write_explanation(struct buffer *out, const json_t *explanation, int64_t now)
{
    explanation_each_line(explanation, now, write_explanation_line, out);
}

void status_text_write(struct buffer *out, const json_t *status, bool uncut, bool coloured)
{
    struct buffer summary = {0};
    text_add_plain(&summary, json_text_at(status, "summary"), LONGEST_SUMMARY);
    paint(out, buffer_text(&summary), COLOURS[status_tone(json_text_at(status, "health"))],
          coloured);
    buffer_add_char(out, '\n');
    status_add_byline(out, status);
    buffer_add_char(out, '\n');
    buffer_free(&summary);
    write_line(out, status, status_add_ledger, coloured);
    write_line(out, status, status_add_audit, coloured);
    write_tables(out, status, uncut ? SIZE_MAX : MAX_ROWS, coloured);
}
