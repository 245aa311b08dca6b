#include "proxy/base/text.h"

#include <ctype.h>
#include <time.h>
#include <utf8proc.h>

enum {
    BRAILLE_BLANK = 0x2800 /* a symbol by its category, and a space to the eye */
};

/* In rising order of harmlessness. */
enum look {
    INVALID, /* one byte that is not UTF-8 */
    HIDDEN,  /* a control, direction or invisible character, or one that Unicode does not define */
    SIGN,
    LETTER, /* or a digit, or an accent on one */
};

struct character {
    bytes bytes;
    enum look look;
    int32_t code;
};

static enum look look_of(int32_t code, enum look before)
{
    if (code < 0x80)
        return isalnum(code) ? LETTER : code >= ' ' && code <= '~' ? SIGN : HIDDEN;
    const utf8proc_property_t *property = utf8proc_get_property(code);
    if (property->ignorable || code == BRAILLE_BLANK)
        return HIDDEN;
    switch (utf8proc_category_string(code)[0]) {
    case 'L':
    case 'N':
        return LETTER;
    case 'M': /* on anything else, it could disguise a quote or pass for part of an escape */
        return before == LETTER ? LETTER : HIDDEN;
    case 'P':
    case 'S':
        return SIGN;
    default:
        return HIDDEN;
    }
}

/* Moves `*character`, which begins as zeroes, on to the first one of `*rest`, and takes that. */
static bool next_character(bytes *rest, struct character *character)
{
    if (!rest->size)
        return false;
    int32_t code = rest->data[0];
    ssize_t size = code < 0x80 ? 1 : utf8proc_iterate(rest->data, (ssize_t)rest->size, &code);
    *character =
        size > 0
            ? (struct character){{rest->data, (size_t)size}, look_of(code, character->look), code}
            : (struct character){{rest->data, 1}, INVALID, -1};
    *rest = bytes_after(*rest, character->bytes.size);
    return true;
}

static bool is_one_of(const struct character *character, const char *signs)
{
    return character->look == SIGN && character->code < 0x80 && strchr(signs, character->code);
}

/* Whether each character looks at least like that, or is one of `signs`. */
static bool is_all(bytes text, enum look least, const char *signs)
{
    for (struct character character = {0}; next_character(&text, &character);) {
        if (character.look < least && !is_one_of(&character, signs))
            return false;
    }
    return true;
}

static bool is_bare_word(bytes text)
{
    return text.size && is_all(text, LETTER, "-_./:@+,%");
}

/* As \xNN for each byte, unless it looks at least like `least`. */
static void add_character(struct buffer *out, const struct character *character, enum look least)
{
    if (character->look >= least) {
        buffer_add(out, character->bytes.data, character->bytes.size);
        return;
    }
    for (size_t i = 0; i < character->bytes.size; i++)
        buffer_format(out, "\\x%02x", character->bytes.data[i]);
}

/* `escaped` lists the signs that get a backslash. */
static void add_escaped(struct buffer *out, bytes text, size_t limit, enum look least,
                        const char *escaped)
{
    bytes rest = text;
    for (struct character character = {0}; next_character(&rest, &character);) {
        if (text.size - rest.size > limit) {
            buffer_add_text(out, "...");
            return;
        }
        if (is_one_of(&character, escaped))
            buffer_add_char(out, '\\');
        add_character(out, &character, least);
    }
}

void text_add_plain(struct buffer *out, bytes text, size_t limit)
{
    add_escaped(out, text, limit, SIGN, "");
}

static void add_word(struct buffer *out, bytes text, size_t limit, const char *escaped)
{
    if (text.size <= limit && is_bare_word(text)) {
        buffer_add(out, text.data, text.size);
        return;
    }
    buffer_add_char(out, '"');
    add_escaped(out, text, limit, SIGN, escaped);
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

void text_add_utf8(struct buffer *out, bytes text, size_t limit)
{
    add_escaped(out, text, limit, HIDDEN, "");
}

void text_add_html(struct buffer *out, bytes text)
{
    for (struct character character = {0}; next_character(&text, &character);) {
        if (is_one_of(&character, "<>&\"'"))
            buffer_format(out, "&#%d;", character.code);
        else
            add_character(out, &character, SIGN);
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
    bool visible = is_all(text, SIGN, "");
    buffer_add_text(out, visible ? "'" : "$'");
    for (struct character character = {0}; next_character(&text, &character);) {
        if (character.code == '\'')
            buffer_add_text(out, visible ? "'\\''" : "\\x27");
        else if (character.code == '\\' && !visible)
            buffer_add_text(out, "\\\\");
        else
            add_character(out, &character, SIGN);
    }
    buffer_add_char(out, '\'');
}

size_t text_width(bytes text)
{
    size_t width = 0;
    for (struct character character = {0}; next_character(&text, &character);)
        width += (size_t)utf8proc_charwidth(character.code);
    return width;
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

bool text_take_hex(bytes *rest, uint64_t *number)
{
    bytes digits = {rest->data, 0};
    while (digits.size < rest->size && rest->data[digits.size] != '.')
        digits.size++;
    *rest = bytes_after(*rest, digits.size + (digits.size < rest->size));
    return text_to_hex(digits, number);
}
