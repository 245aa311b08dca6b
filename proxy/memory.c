#include "proxy/memory.h"

#include "proxy/log.h"

#include <event2/event.h>
#include <openssl/crypto.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static size_t limit = SIZE_MAX / 2, used;

_Noreturn void memory_exhausted(void)
{
    log_last_words("csimux: out of memory\n");
    _exit(1);
}

static void *checked(void *memory)
{
    if (!memory)
        memory_exhausted();
    return memory;
}

void *memory_allocate(size_t size)
{
    return checked(malloc(size ? size : 1));
}

void *memory_zeroed(size_t size)
{
    return checked(calloc(1, size ? size : 1));
}

void *memory_resize(void *memory, size_t size)
{
    return checked(realloc(memory, size ? size : 1));
}

char *memory_copy_text(const char *text)
{
    size_t size = strlen(text) + 1;
    return memcpy(memory_allocate(size), text, size);
}

static void *allocate_for_openssl(size_t size, const char *file, int line)
{
    return memory_allocate(size);
}

static void *resize_for_openssl(void *memory, size_t size, const char *file, int line)
{
    return memory_resize(memory, size);
}

static void free_for_openssl(void *memory, const char *file, int line)
{
    free(memory);
}

void memory_hook_libraries(void)
{
    event_set_mem_functions(memory_allocate, memory_resize, free);
    CRYPTO_set_mem_functions(allocate_for_openssl, resize_for_openssl, free_for_openssl);
}

void budget_set_limit(size_t new_limit)
{
    limit = new_limit;
}

size_t budget_used(void)
{
    return used;
}

bool budget_has_room(size_t size)
{
    return used + size <= limit;
}

void budget_charge(size_t *charged, size_t size)
{
    used = used - *charged + size;
    *charged = size;
}
