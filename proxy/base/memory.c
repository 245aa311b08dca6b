#include "proxy/base/memory.h"

#include <ares.h>
#include <event2/event.h>
#include <jansson.h>
#include <openssl/crypto.h>
#include <string.h>
#include <unistd.h>

static void (*say_last_words)(const char *line);

_Noreturn void memory_exhausted(void)
{
    if (say_last_words)
        say_last_words("csimux: out of memory\n");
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

void memory_start(void (*last_words)(const char *line))
{
    say_last_words = last_words;
    event_set_mem_functions(memory_allocate, memory_resize, free);
    ares_library_init_mem(ARES_LIB_INIT_ALL, memory_allocate, free, memory_resize);
    json_set_alloc_funcs(memory_allocate, free);
    CRYPTO_set_mem_functions(allocate_for_openssl, resize_for_openssl, free_for_openssl);
}
