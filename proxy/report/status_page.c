#include "proxy/report/status_page.h"

#include "proxy/base/text.h"
#include "proxy/report/explanation_lines.h"
#include "proxy/report/status_tables.h"

enum {
    MAX_ROWS = 25,
    LONG_CELL = 48, /* bytes; such a cell wraps, or it would push the last column out of sight */
    BEATS = 40
};

static const char STYLE[] =
    ":root{color-scheme:light dark;--good:#1a7f37;--warn:#b26a00;--bad:#cf222e;--rule:#8884}"
    "body{font:14px/1.45 system-ui,sans-serif;max-width:96rem;margin:1.5rem auto;padding:0 1rem}"
    "header{color:#fff;padding:.9rem 1.1rem;border-radius:6px;background:var(--c)}"
    "header p{margin:.2rem 0 0;overflow-wrap:anywhere}"
    "h1{margin:0;font-size:1.5rem;text-transform:capitalize}"
    "h2{font-size:1.05rem;margin:1.5rem 0 .3rem}"
    "section{overflow-x:auto}"
    "table{border-collapse:collapse;width:100%}"
    "th,td{text-align:left;vertical-align:top;padding:.3rem 1rem .3rem 0;white-space:nowrap;"
    "border-bottom:1px solid var(--rule)}"
    "td:last-child,td.long{white-space:normal;min-width:14rem;overflow-wrap:anywhere}"
    "td:last-child{width:100%}"
    "th{font-size:.75rem}th,footer,.note{opacity:.65}.note{margin:.3rem 0}footer{margin-top:1.5rem}"
    "dl{display:grid;grid-template-columns:6rem 1fr;gap:.1rem 1rem;margin:.6rem 0;padding:.5rem "
    ".9rem;"
    "border-left:4px solid var(--warn);background:#8881}"
    "dt{opacity:.65}dd{margin:0;overflow-wrap:anywhere}dd:first-child{grid-column:1/"
    "3;font-weight:600}"
    "code{user-select:all}b{color:var(--c)}"
    "i{display:inline-block;width:4px;height:15px;margin-right:1px;vertical-align:middle;"
    "background:var(--c,var(--rule))}"
    "i.unready{height:10px}i.down{height:5px}" /* told apart without colour, too */
    ".healthy,.live{--c:var(--good)}.degraded,.unready{--c:var(--warn)}"
    ".down{--c:var(--bad)}";

static const char *const CLASSES[] = {
    [TONE_PLAIN] = "none", [TONE_GOOD] = "live", [TONE_WARN] = "unready", [TONE_BAD] = "down"};

static void write_cell(struct buffer *out, const struct cell *cell)
{
    buffer_add_text(out, cell->text.size > LONG_CELL ? "<td class=long>" : "<td>");
    for (size_t before = BEATS; cell->beats && before--;)
        buffer_format(out, "<i class=%s></i>", CLASSES[status_beat(cell->beats, before)]);
    if (cell->tone)
        buffer_format(out, "<b class=%s>", CLASSES[cell->tone]);
    buffer_add_text(out, cell->is_command ? "<code>" : "");
    text_add_html(out, buffer_bytes(&cell->text));
    buffer_add_text(out, cell->tone ? "</b>" : cell->is_command ? "</code>" : "");
}

static void write_table(struct buffer *out, const struct table *table)
{
    if (!table->rows && table->is_optional)
        return;
    buffer_format(out, "<h2>%s</h2>\n", table->title);
    if (!table->rows) {
        buffer_add_text(out, "<p class=note>None.</p>\n");
        return;
    }
    buffer_add_text(out, "<section><table>");
    for (size_t row = 0; row <= table->rows; row++) {
        buffer_add_text(out, "\n<tr>");
        for (size_t column = 0; column < table->columns; column++) {
            if (row == 0)
                buffer_format(out, "<th>%s", buffer_text(&table->cells[0][column].text));
            else
                write_cell(out, &table->cells[row][column]);
        }
    }
    buffer_add_text(out, "\n</table></section>\n");
    if (table->total > table->rows)
        buffer_format(out, "<p class=note>And %llu more.</p>\n",
                      (unsigned long long)(table->total - table->rows));
}

static void write_line(struct buffer *out, const json_t *status,
                       enum tone (*add)(struct buffer *, const json_t *))
{
    struct buffer line = {0};
    enum tone tone = add(&line, status);
    if (line.size) {
        buffer_format(out, tone ? "<p><b class=%s>" : "<p class=note>", CLASSES[tone]);
        text_add_html(out, buffer_bytes(&line));
        buffer_add_text(out, tone ? "</b></p>\n" : "</p>\n");
    }
    buffer_free(&line);
}

static void write_explanation_line(void *out, enum line_kind kind, const char *label, bytes text)
{
    buffer_format(out, kind == LINE_HEADING ? "<dd>%s" : "\n<dt>%s<dd>", label);
    buffer_add_text(out, kind == LINE_COMMAND ? "<code>" : "");
    text_add_html(out, text);
    buffer_add_text(out, kind == LINE_COMMAND ? "</code>" : "");
}

static void write_troubles(struct buffer *out, const json_t *status)
{
    const json_t *troubles = json_object_get(status, "troubles");
    for (size_t i = 0; i < json_array_size(troubles); i++) {
        buffer_add_text(out, i ? "<dl>" : "<h2>Volumes in trouble</h2>\n<dl>");
        explanation_each_line(json_array_get(troubles, i), status_time(status),
                              write_explanation_line, out);
        buffer_add_text(out, "</dl>\n");
    }
    if (json_array_size(troubles))
        buffer_add_text(out, "<p class=note>These are from memory, and ten at most. <code>csimux "
                             "why VOLUME</code> looks afresh.</p>\n");
}

void status_page_write(struct buffer *out, const json_t *status)
{
    const char *health = json_string_value(json_object_get(status, "health"));
    buffer_format(out,
                  "<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
                  "<meta name=viewport content=\"width=device-width\">\n"
                  "<meta http-equiv=\"refresh\" content=\"2\">\n"
                  "<title>csimux: %s</title>\n<style>%s</style>\n"
                  "<header class=%s><h1>%s</h1><p>",
                  health, STYLE, health, health);
    text_add_html(out, json_text_at(status, "health_detail"));
    buffer_add_text(out, "</p></header>\n");

    write_line(out, status, status_add_ledger);
    write_line(out, status, status_add_audit);
    write_troubles(out, status);

    struct table tables[STATUS_TABLES];
    status_tables_build(tables, status, MAX_ROWS);
    for (size_t i = 0; i < STATUS_TABLES; i++)
        write_table(out, &tables[i]);
    status_tables_free(tables);

    struct buffer line = {0};
    status_add_byline(&line, status);
    buffer_add_text(out, "<footer>");
    text_add_html(out, buffer_bytes(&line));
    buffer_add_text(out, " &middot; <a href=status>JSON</a> &middot; <a href=metrics>metrics</a>"
                         "</footer>\n</html>\n");
    buffer_free(&line);
}
