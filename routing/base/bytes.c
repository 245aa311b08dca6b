/* Copies and hashes. */
#include "routing/base/base.h"

void text_copy(char *to, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    memcpy(to, text, length);
    to[length] = '\0';
}

void bytes_assign(const struct base *base, struct router_bytes *owned, struct router_bytes value)
{
    uint8_t *copy = base_allocate(base, value.size + 1);
    if (value.size)
        memcpy(copy, value.data, value.size);
    bytes_clear(base, owned);
    *owned = (struct router_bytes){copy, value.size};
}

void bytes_clear(const struct base *base, struct router_bytes *owned)
{
    base_release(base, (void *)owned->data);
    *owned = (struct router_bytes){0};
}

/* FNV-1a and the SplitMix64 finaliser. The ledger stores these, and fronts of different releases
 * must agree on where a node goes, so neither may change. */
uint64_t hash_bytes(struct router_bytes bytes)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < bytes.size; i++)
        hash = (hash ^ bytes.data[i]) * UINT64_C(0x100000001b3);
    return hash_mix(hash);
}

uint64_t hash_mix(uint64_t value)
{
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

router_time base_jitter(struct base *base, router_time longest)
{
    return (router_time)(hash_mix(++base->random) % (uint64_t)(longest + 1));
}
