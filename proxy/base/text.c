#include "proxy/base/text.h"

#include <ctype.h>
#include <time.h>

static bool is_printable(uint32_t character)
{
    return character >= ' ' && character <= '~';
}

static bool is_bare_word(bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (!is_printable(byte) || (!isalnum(byte) && !strchr("-_./:@+,%", byte)))
            return false;
    }
    return text.size > 0;
}

/* `escaped` lists the printable characters that get a backslash. */
static void add_escaped(struct buffer *out, bytes text, size_t limit, const char *escaped)
{
    for (size_t i = 0; i < text.size && i < limit; i++) {
        uint8_t byte = text.data[i];
        if (!is_printable(byte))
            buffer_format(out, "\\x%02x", byte);
        else if (strchr(escaped, byte))
            buffer_format(out, "\\%c", byte);
        else
            buffer_add_char(out, (char)byte);
    }
    if (text.size > limit)
        buffer_add_text(out, "...");
}

void text_add_plain(struct buffer *out, bytes text, size_t limit)
{
    add_escaped(out, text, limit, "");
}

static void add_word(struct buffer *out, bytes text, size_t limit, const char *escaped)
{
    if (text.size <= limit && is_bare_word(text)) {
        buffer_add(out, text.data, text.size);
        return;
    }
    buffer_add_char(out, '"');
    add_escaped(out, text, limit, escaped);
    buffer_add_char(out, '"');
}

void text_add_word(struct buffer *out, bytes text, size_t limit)
{
    add_word(out, text, limit, "\"\\");
}

void text_add_utf8_word(struct buffer *out, bytes text, size_t limit)
{
    add_word(out, text, limit, "\"");
}

/* Returns the length of the UTF-8 character that `text` begins with, or 0 if it is invalid. */
static size_t decode_utf8(bytes text, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t first = text.data[0];
    *character = first;
    if (first < 0x80)
        return 1;
    size_t size = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
    if (first < 0xc0 || first > 0xf4 || size > text.size)
        return 0;
    *character = first & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text.data[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (text.data[i] & 0x3fU);
    }
    bool surrogate = *character >= 0xd800 && *character <= 0xdfff;
    return *character < smallest[size] || *character > 0x10ffff || surrogate ? 0 : size;
}

void text_add_utf8(struct buffer *out, bytes text, size_t limit)
{
    size_t at = 0;
    while (at < text.size && at < limit) {
        uint32_t character;
        size_t size = decode_utf8(bytes_after(text, at), &character);
        if (size)
            buffer_add(out, text.data + at, size);
        else
            buffer_format(out, "\\x%02x", text.data[at]);
        at += size ? size : 1;
    }
    if (at < text.size)
        buffer_add_text(out, "...");
}

void text_add_html(struct buffer *out, bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (is_printable(byte) && strchr("<>&\"'", byte))
            buffer_format(out, "&#%d;", byte);
        else
            text_add_plain(out, (bytes){&byte, 1}, 1);
    }
}

void text_add_shell(struct buffer *out, bytes text)
{
    if (is_bare_word(text)) {
        buffer_add(out, text.data, text.size);
        return;
    }
    /* $'...' is only for what '...' cannot show safely, since some shells lack it. In it a quote
     * is spelled \x27, so that those shells still see one quoted word. */
    bool printable = true;
    for (size_t i = 0; i < text.size; i++)
        printable = printable && is_printable(text.data[i]);
    buffer_add_text(out, printable ? "'" : "$'");
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\'')
            buffer_add_text(out, printable ? "'\\''" : "\\x27");
        else
            add_escaped(out, (bytes){text.data + i, 1}, 1, printable ? "" : "\\");
    }
    buffer_add_char(out, '\'');
}

void text_add_duration(struct buffer *out, router_time duration)
{
    long long seconds = duration / ROUTER_SECOND;
    if (duration < 10 * ROUTER_MILLISECOND)
        buffer_format(out, "%.1fms", (double)duration / ROUTER_MILLISECOND);
    else if (seconds == 0)
        buffer_format(out, "%lldms", (long long)(duration / ROUTER_MILLISECOND));
    else if (seconds < 60)
        buffer_format(out, "%llds", seconds);
    else if (seconds < 3600)
        buffer_format(out, "%lldm%02llds", seconds / 60, seconds % 60);
    else if (seconds < 48 * 3600)
        buffer_format(out, "%lldh%02lldm", seconds / 3600, seconds / 60 % 60);
    else
        buffer_format(out, "%lldd", seconds / (24 * 3600));
}

void text_add_time(struct buffer *out, int64_t wall_time)
{
    time_t seconds = wall_time / ROUTER_SECOND;
    struct tm utc = {0};
    gmtime_r(&seconds, &utc);
    buffer_format(out, "%04d-%02d-%02dT%02d:%02d:%02d.%03dZ", utc.tm_year + 1900, utc.tm_mon + 1,
                  utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec,
                  (int)(wall_time % ROUTER_SECOND / ROUTER_MILLISECOND));
}

bool text_to_time(const char *text, int64_t *wall_time)
{
    struct tm utc = {0};
    uint64_t milliseconds;
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S.", &utc);
    if (!rest || strlen(rest) != 4 ||
        !text_to_number((bytes){(const uint8_t *)rest, 3}, 999, &milliseconds))
        return false;
    *wall_time = timegm(&utc) * ROUTER_SECOND + (int64_t)milliseconds * ROUTER_MILLISECOND;
    return true;
}

bytes text_trim(bytes text)
{
    while (text.size && isblank(text.data[0]))
        text = bytes_after(text, 1);
    while (text.size && isblank(text.data[text.size - 1]))
        text.size--;
    return text;
}

bool text_next_line(bytes *rest, bytes *line)
{
    if (bytes_begin(*rest, "\xef\xbb\xbf"))
        *rest = bytes_after(*rest, 3);
    if (rest->size == 0)
        return false;
    size_t size = 0;
    while (size < rest->size && rest->data[size] != '\n' && rest->data[size] != '\r')
        size++;
    *line = (bytes){rest->data, size};
    *rest = bytes_after(*rest, size);
    if (rest->size)
        *rest = bytes_after(*rest, bytes_begin(*rest, "\r\n") ? 2 : 1);
    return true;
}

bool text_to_number(bytes text, uint64_t max, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = (unsigned)text.data[i] - '0';
        if (digit > 9 || digit > max || *number > (max - digit) / 10)
            return false;
        *number = *number * 10 + digit;
    }
    return text.size > 0;
}

bool text_to_hex(bytes text, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < text.size; i++) {
        int digit = text_hex_digit(text.data[i]);
        if (digit < 0)
            return false;
        *number = *number << 4 | (unsigned)digit;
    }
    return text.size > 0 && text.size <= 16;
}

int text_hex_digit(uint8_t character)
{
    if (!isxdigit(character))
        return -1;
    return isdigit(character) ? character - '0' : tolower(character) - 'a' + 10;
}
