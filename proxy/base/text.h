/* Turning bytes that nobody vouches for into harmless text, and reading text that people write. */
#ifndef PROXY_BASE_TEXT_H
#define PROXY_BASE_TEXT_H

#include "proxy/base/buffer.h"

/* The characters that can be seen, in UTF-8. Each byte of any other, and each that is not UTF-8,
 * becomes \xNN. "..." stands for the characters that end past `limit` bytes. */
void text_add_plain(struct buffer *out, bytes text, size_t limit);
/* The same, in double quotes if it is empty or holds anything that could end a word. */
void text_add_word(struct buffer *out, bytes text, size_t limit);
/* Valid UTF-8, in which a byte that was not becomes the four characters \xNN. */
void text_add_utf8(struct buffer *out, bytes text, size_t limit);
/* As `text_add_word`, for text that has been through `text_add_utf8`: its backslashes stay. */
void text_add_utf8_word(struct buffer *out, bytes text, size_t limit);
void text_add_html(struct buffer *out, bytes text);
/* One shell word. `text` must hold no NUL. */
void text_add_shell(struct buffer *out, bytes text);
/* The columns that a terminal gives to the result of one of those. */
size_t text_width(bytes text);

void text_add_duration(struct buffer *out, router_time duration);
/* RFC 3339 in UTC, from microseconds since 1970. */
void text_add_time(struct buffer *out, int64_t wall_time);
bool text_to_time(const char *text, int64_t *wall_time); /* reads that back */

bytes text_trim(bytes text);
/* Takes the next line off `*rest`, without its LF, CRLF or CR, and without a leading BOM. */
bool text_next_line(bytes *rest, bytes *line);
/* Decimal digits only, and at most `max`. */
bool text_to_number(bytes text, uint64_t max, uint64_t *number);
/* One to sixteen hexadecimal digits. */
bool text_to_hex(bytes text, uint64_t *number);
bool text_take_hex(bytes *rest, uint64_t *number); /* up to a dot, which it also takes */
int text_hex_digit(uint8_t character);             /* or -1 */

#endif
