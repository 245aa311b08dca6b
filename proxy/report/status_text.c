#include "proxy/core/wording.h"
#include "proxy/report/status.h"
#include "proxy/report/status_tables.h"

enum {
    MAX_ROWS = 20,
    BEATS = 10
};

static void write_table(struct buffer *out, const struct table *table)
{
    size_t cell_count = (table->rows + 1) * table->columns;
    int widths[MAX_COLUMNS] = {0};
    const char *cell = (const char *)table->cells.data;
    for (size_t i = 0; i < cell_count; i++, cell += strlen(cell) + 1) {
        int width = (int)strlen(cell);
        if (width > widths[i % table->columns])
            widths[i % table->columns] = width;
    }

    buffer_format(out, "\n%s\n", table->title);
    cell = (const char *)table->cells.data;
    for (size_t i = 0; i < cell_count; i++, cell += strlen(cell) + 1) {
        size_t column = i % table->columns;
        if (column == table->columns - 1)
            buffer_format(out, "  %s\n", cell);
        else
            buffer_format(out, "  %-*s", widths[column], cell);
    }
    if (table->total > table->rows)
        buffer_format(out, "  ... and %llu more\n",
                      (unsigned long long)(table->total - table->rows));
}

void status_write_text(struct buffer *out)
{
    wording_health(out);
    buffer_add_char(out, '\n');
    tables_add_byline(out);
    buffer_add_char(out, '\n');

    struct tables tables;
    tables_build(&tables, MAX_ROWS, BEATS);
    for (size_t i = 0; i < TABLES; i++) {
        if (tables.each[i].rows)
            write_table(out, &tables.each[i]);
    }
    tables_free(&tables);
}
