/* The status as one page with no script and nothing to fetch. */
#include "proxy/base/text.h"
#include "proxy/core/wording.h"
#include "proxy/report/status.h"
#include "proxy/report/status_tables.h"

enum {
    MAX_ROWS = 25,
    BEATS = 40
};

static const char STYLE[] =
    ":root{color-scheme:light dark;--good:#1a7f37;--warn:#b26a00;--bad:#cf222e;--rule:#8884}"
    "body{font:14px/1.45 system-ui,sans-serif;max-width:78rem;margin:1.5rem auto;padding:0 1rem}"
    "header{color:#fff;padding:.9rem 1.1rem;border-radius:6px;background:var(--c)}"
    "header p{margin:.2rem 0 0;overflow-wrap:anywhere}"
    "h1{margin:0;font-size:1.5rem;text-transform:capitalize}"
    "h2{font-size:1.05rem;margin:1.5rem 0 .3rem}"
    "section{overflow-x:auto}"
    "table{border-collapse:collapse;width:100%}"
    "th,td{text-align:left;vertical-align:top;padding:.3rem 1rem .3rem 0;white-space:nowrap;"
    "border-bottom:1px solid var(--rule)}"
    "td:last-child{white-space:normal;width:100%;min-width:14rem;overflow-wrap:anywhere}"
    "th{font-size:.75rem}th,footer,.note{opacity:.65}.note{margin:.3rem 0}footer{margin-top:1.5rem}"
    "code{user-select:all}b{color:var(--c)}"
    "i{display:inline-block;width:4px;height:15px;margin-right:1px;vertical-align:middle;"
    "background:var(--c,var(--rule))}"
    "i.unready{height:10px}i.down{height:5px}" /* told apart without colour, too */
    ".healthy,.live{--c:var(--good)}.degraded,.unready{--c:var(--warn)}"
    ".down,.silent{--c:var(--bad)}";

static void write_beats(struct buffer *out, const char *marks)
{
    static const char *const classes[] = {"none", "live", "unready", "down"};
    for (; *marks; marks++)
        buffer_format(out, "<i class=%s></i>", classes[strcspn(BEAT_MARKS, (char[]){*marks, 0})]);
}

static void write_cell(struct buffer *out, size_t table, size_t column, bool last, const char *cell)
{
    buffer_add_text(out, "<td>");
    if (table == TABLE_REPLICAS && column == BEATS_COLUMN) {
        write_beats(out, cell);
        return;
    }
    bool is_state = table == TABLE_REPLICAS && column == STATE_COLUMN;
    bool is_command = table == TABLE_SUSPECTS && last;
    if (is_state)
        buffer_format(out, "<b class=%.*s>", (int)strcspn(cell, " "), cell);
    buffer_add_text(out, is_command ? "<code>" : "");
    text_add_html(out, bytes_of(cell));
    buffer_add_text(out, is_state ? "</b>" : is_command ? "</code>" : "");
}

static void write_table(struct buffer *out, const struct tables *tables, size_t index)
{
    const struct table *table = &tables->each[index];
    buffer_format(out, "<h2>%s</h2>\n", table->title);
    if (!table->rows) {
        buffer_add_text(out, "<p class=note>None.</p>\n");
        return;
    }
    buffer_add_text(out, "<section><table>");
    const char *cell = (const char *)table->cells.data;
    for (size_t row = 0; row <= table->rows; row++) {
        buffer_add_text(out, "\n<tr>");
        for (size_t column = 0; column < table->columns; column++, cell += strlen(cell) + 1) {
            if (row == 0)
                buffer_format(out, "<th>%s", cell);
            else
                write_cell(out, index, column, column == table->columns - 1, cell);
        }
    }
    buffer_add_text(out, "\n</table></section>\n");
    if (table->total > table->rows)
        buffer_format(out, "<p class=note>And %llu more.</p>\n",
                      (unsigned long long)(table->total - table->rows));
}

void status_write_page(struct buffer *out)
{
    struct buffer line = {0};
    const char *health = wording_health_word(wording_health(&line));
    buffer_format(out,
                  "<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
                  "<meta name=viewport content=\"width=device-width\">\n"
                  "<meta http-equiv=\"refresh\" content=\"2\">\n"
                  "<title>csimux: %s</title>\n<style>%s</style>\n"
                  "<header class=%s><h1>%s</h1><p>",
                  health, STYLE, health, health);
    text_add_html(out, bytes_after(buffer_bytes(&line), strlen(health) + strlen(": ")));
    buffer_add_text(out, "</p></header>\n");

    struct tables tables;
    tables_build(&tables, MAX_ROWS, BEATS);
    for (size_t i = 0; i < TABLES; i++)
        write_table(out, &tables, i);
    tables_free(&tables);

    line.size = 0;
    tables_add_byline(&line);
    buffer_add_text(out, "<footer>");
    text_add_html(out, buffer_bytes(&line));
    buffer_add_text(out, " &middot; <a href=status>JSON</a> &middot; <a href=metrics>metrics</a>"
                         "</footer>\n</html>\n");
    buffer_free(&line);
}
