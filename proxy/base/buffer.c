#include "proxy/base/buffer.h"

#include "proxy/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

void buffer_free(struct buffer *buffer)
{
    if (!buffer->borrowed)
        free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_grow(struct buffer *buffer, size_t needed)
{
    /* Growing by a quarter keeps the slack that the budget must pay for small. */
    size_t capacity = needed + needed / 4 + 64;
    bool on_heap = buffer->data && !buffer->borrowed;
    uint8_t *data = on_heap ? memory_resize(buffer->data, capacity) : memory_allocate(capacity);
    if (buffer->data && !on_heap)
        memcpy(data, buffer->data, buffer->size);
    *buffer = (struct buffer){data, buffer->size, capacity, false};
}

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
    if (size == 0)
        return;
    memcpy(buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_char(struct buffer *buffer, char character)
{
    *buffer_reserve(buffer, 1) = (uint8_t)character;
    buffer->size++;
}

void buffer_vformat(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *end = (char *)buffer_reserve(buffer, 1);
    size_t room = buffer->capacity - buffer->size;
    int size = vsnprintf(end, room, format, arguments);
    if (size >= 0 && (size_t)size >= room)
        vsnprintf((char *)buffer_reserve(buffer, (size_t)size + 1), (size_t)size + 1, format,
                  again);
    va_end(again);
    buffer->size += size > 0 ? (size_t)size : 0;
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vformat(buffer, format, arguments);
    va_end(arguments);
}

void buffer_drop_front(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    if (buffer->size && size)
        memmove(buffer->data, buffer->data + size, buffer->size);
}

const char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return (const char *)buffer->data;
}

const char *buffer_read_file(struct buffer *buffer, const char *path, size_t limit)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return "not a regular file";
    return buffer_read_stream(buffer, path, limit);
}

const char *buffer_read_descriptor(struct buffer *buffer, int fd, size_t limit)
{
    const char *problem = NULL;
    for (size_t start = buffer->size; !problem;) {
        ssize_t size = read(fd, buffer_reserve(buffer, 4096), 4096);
        if (size <= 0) {
            problem = size ? strerror(errno) : NULL;
            break;
        }
        buffer->size += (size_t)size;
        if (buffer->size - start > limit)
            problem = strerror(EFBIG);
    }
    return problem;
}

const char *buffer_read_stream(struct buffer *buffer, const char *path, size_t limit)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return strerror(errno);
    const char *problem = buffer_read_descriptor(buffer, fd, limit);
    close(fd);
    return problem;
}
