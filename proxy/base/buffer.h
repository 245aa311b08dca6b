/* A growable run of bytes. All zeroes is an empty buffer. Its user bounds its size. */
#ifndef PROXY_BASE_BUFFER_H
#define PROXY_BASE_BUFFER_H

#include "routing/router.h"

#include <stdarg.h>
#include <string.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

typedef struct router_bytes bytes;

struct buffer {
    uint8_t *data;
    size_t size, capacity;
    bool borrowed; /* `data` is the user's storage, not from the heap */
};

/* Starts out in `array`, and moves to the heap if it outgrows that. */
#define BUFFER_IN(array) ((struct buffer){(uint8_t *)(array), 0, sizeof(array), true})

void buffer_free(struct buffer *buffer);
void buffer_grow(struct buffer *buffer, size_t needed);
void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_char(struct buffer *buffer, char character);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_vformat(struct buffer *buffer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
void buffer_drop_front(struct buffer *buffer, size_t size);
/* The contents with a NUL after them, valid until the next change. */
const char *buffer_text(struct buffer *buffer);
/* Appends a regular file of at most `limit` bytes. Returns NULL, or what went wrong. */
const char *buffer_read_file(struct buffer *buffer, const char *path, size_t limit);
/* The same for any file, even a pipe, and so it may block. */
const char *buffer_read_stream(struct buffer *buffer, const char *path, size_t limit);
const char *buffer_read_descriptor(struct buffer *buffer, int fd, size_t limit);

/* Makes room for `extra` more bytes, and returns where they go. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (buffer->size + extra > buffer->capacity || !buffer->data)
        buffer_grow(buffer, buffer->size + extra);
    return buffer->data + buffer->size;
}

static inline bytes buffer_bytes(const struct buffer *buffer)
{
    return (bytes){buffer->data, buffer->size};
}

static inline bytes bytes_of(const char *text)
{
    return (bytes){(const uint8_t *)text, strlen(text)};
}

static inline bool bytes_same(bytes a, bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool bytes_are(bytes value, const char *text)
{
    return bytes_same(value, bytes_of(text));
}

static inline bool bytes_begin(bytes value, const char *prefix)
{
    size_t size = strlen(prefix);
    return value.data && value.size >= size && memcmp(value.data, prefix, size) == 0;
}

static inline bytes bytes_after(bytes value, size_t skipped)
{
    return (bytes){value.data + skipped, value.size - skipped};
}

#endif
