#include "proxy/report/explanation_lines.h"

#include "proxy/base/memory.h"
#include "proxy/base/text.h"

enum {
    LONGEST_NAME = 1024,
    LONGEST_TEXT = 16 * 1024
};

static void add_heading(struct buffer *out, const json_t *explanation)
{
    bytes id = json_text_at(explanation, "volume"), name = json_text_at(explanation, "volume_name"),
          claim = json_text_at(explanation, "claim_name");
    text_add_utf8_word(out, claim.size ? claim : name.size ? name : id, LONGEST_NAME);
    if (claim.size || (name.size && !bytes_same(name, id))) {
        buffer_add_text(out, " (");
        text_add_utf8_word(out, id, LONGEST_NAME);
        buffer_add_char(out, ')');
    }
    buffer_add_text(out, ": ");
    text_add_plain(out, json_text_at(explanation, "summary"), LONGEST_TEXT);
}

/* To the second. Returns it, or 0. */
static int64_t add_time(struct buffer *out, const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    int64_t time = 0;
    if (text && text_to_time(text, &time))
        buffer_format(out, "%.10s %.8s UTC", text, text + strlen("YYYY-MM-DDT"));
    return time;
}

static void add_since(struct buffer *out, const json_t *explanation, int64_t now)
{
    int64_t since = add_time(out, explanation, "since"), seconds = (now - since) / ROUTER_SECOND;
    if (!since || seconds < 1)
        return;
    buffer_add_text(out, ", ");
    text_add_duration(out, seconds * ROUTER_SECOND);
    buffer_add_text(out, " ago");
}

static void add_event(struct buffer *out, const json_t *event)
{
    add_time(out, event, "time");
    buffer_add_text(out, json_text_at(event, "node").size ? "  on " : "  ");
    text_add_plain(out, json_text_at(event, "node"), LONGEST_NAME);
    buffer_add_text(out, json_text_at(event, "node").size ? ": " : "");
    text_add_plain(out, json_text_at(event, "text"), LONGEST_TEXT);
    if (json_integer_at(event, "count") > 1)
        buffer_format(out, " (%lld times)", (long long)json_integer_at(event, "count"));
}

void explanation_each_line(const json_t *explanation, int64_t now,
                           void (*visit)(void *, enum line_kind, const char *label, bytes text),
                           void *context)
{
    static const char *const lines[][2] = {
        {"where", "Disk"},  {"wanted_by", "Wanted by"},    {"blocked_by", "Blocked by"},
        {"since", "Since"}, {"by_itself", "By itself"},    {"command", "To end it"},
        {"risk", "Risk"},   {"history_problem", "History"}};
    struct buffer text = {0};
    add_heading(&text, explanation);
    visit(context, LINE_HEADING, "", buffer_bytes(&text));
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        const char *key = lines[i][0];
        bytes value = json_text_at(explanation, key);
        text.size = 0;
        buffer_add_text(&text, value.size && strcmp(key, "history_problem") == 0
                                   ? "only this front's, since "
                                   : "");
        if (strcmp(key, "since") == 0)
            add_since(&text, explanation, now);
        else
            text_add_plain(&text, value, LONGEST_TEXT);
        if (text.size)
            visit(context, strcmp(key, "command") == 0 ? LINE_COMMAND : LINE_TEXT, lines[i][1],
                  buffer_bytes(&text));
    }
    const json_t *events = json_object_get(explanation, "history");
    for (size_t i = 0; i < json_array_size(events); i++) {
        text.size = 0;
        add_event(&text, json_array_get(events, i));
        visit(context, LINE_TEXT,
              i || json_text_at(explanation, "history_problem").size ? "" : "History",
              buffer_bytes(&text));
    }
    buffer_free(&text);
}
