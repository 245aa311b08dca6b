#include "proxy/base/memory.h"

#include "proxy/base/log.h"

#include <event2/event.h>
#include <malloc.h>
#include <openssl/crypto.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A busy pass frees hundreds of blocks of a few sizes, and the next wants them again, which is
 * malloc's slow case. Shelf n holds blocks of at least SHELF_SIZE(n) bytes, a size that glibc
 * serves with no waste. Under ASan nothing is kept, so that it sees each free. */
#define SHELF_SIZE(shelf) (16 * (shelf) + 8)
enum {
    SHELVES = 64
};
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define UNDER_ASAN
#endif
#endif
#if defined(UNDER_ASAN) || defined(__SANITIZE_ADDRESS__)
enum {
    MAX_SHELVED = 0
};
#else
enum {
    MAX_SHELVED = 32 << 20
};
#endif

static void *shelves[SHELVES]; /* each block begins with a pointer to the next */
static size_t shelved;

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
    if (!MAX_SHELVED || size > SHELF_SIZE(SHELVES - 1))
        return checked(malloc(size ? size : 1));
    size_t shelf = (size + 7) / 16;
    void **block = shelves[shelf];
    if (!block)
        return checked(malloc(SHELF_SIZE(shelf)));
    shelves[shelf] = *block;
    shelved -= SHELF_SIZE(shelf);
    return block;
}

void memory_recycle(void *memory)
{
    if (!memory)
        return;
    size_t shelf = (malloc_usable_size(memory) - SHELF_SIZE(0)) / 16;
    if (shelf >= SHELVES || shelved + SHELF_SIZE(shelf) > MAX_SHELVED) {
        free(memory);
        return;
    }
    *(void **)memory = shelves[shelf];
    shelves[shelf] = memory;
    shelved += SHELF_SIZE(shelf);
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
    memory_recycle(memory);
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
