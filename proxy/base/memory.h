/* Allocation, and the budget for bytes held on behalf of calls.
 *
 * Allocation never returns NULL: the process exits with a message instead. Half-handled failures
 * in a proxy risk wrong answers, and the limits keep memory use bounded well before that. */
#ifndef PROXY_BASE_MEMORY_H
#define PROXY_BASE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

_Noreturn void memory_exhausted(void);
void *memory_allocate(size_t size);
void *memory_zeroed(size_t size);
void *memory_resize(void *memory, size_t size);
/* As free(), but keeps small blocks for reuse. For what is allocated anew for each call. */
void memory_recycle(void *memory);
char *memory_copy_text(const char *text);
/* Gives libevent and OpenSSL the same rule. Call it before either is used. */
void memory_hook_libraries(void);

void budget_set_limit(size_t limit);
size_t budget_used(void);
bool budget_has_room(size_t size);
/* Moves one holder's share, kept in `*charged`, to `size`. */
void budget_charge(size_t *charged, size_t size);

#endif
