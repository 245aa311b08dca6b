/* Allocation, which never returns NULL: the process exits with a message instead. Half-handled
 * failures in a proxy risk wrong answers, and the limits keep memory use bounded well before that.
 */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <stddef.h>
#include <stdlib.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Gives the libraries the same rule; call it before any is used. `last_words` must not allocate. */
void memory_start(void (*last_words)(const char *line));
_Noreturn void memory_exhausted(void);

/* All of these are for free(). */
void *memory_allocate(size_t size);
void *memory_zeroed(size_t size);
void *memory_resize(void *memory, size_t size);
char *memory_copy_text(const char *text);

#endif
