/* What every room is given: the settings, the clock and its timers, memory, and the counts. */
#ifndef ROUTING_BASE_BASE_H
#define ROUTING_BASE_BASE_H

#include "routing/base/terms.h"

#include <string.h>
#include <sys/queue.h>

/* SAFEGUARD(name) is true. It marks a rule that `make test-teeth` switches off, to show that the
 * simulator notices the harm by itself. In every other build the assertions hold, whatever the
 * flags: a csimux that stops leaves its entries behind as fences, and one that is wrong does not.
 */
#ifdef ROUTER_MUTANTS
bool safeguard_is_on(const char *name);
#define SAFEGUARD(name) safeguard_is_on(#name)
#define NDEBUG
#else
#define SAFEGUARD(name) true
#undef NDEBUG
#endif
#include <assert.h>

/* The hash macros allocate through whichever `base` is in scope. */
#define uthash_malloc(size) base_allocate(base, size)
#define uthash_free(memory, size) base_release(base, memory)
#define uthash_fatal(message) __builtin_trap()
#include <uthash.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
/* Its body may remove `each`, but no other. */
#define FOREACH_SAFE(type, each, first, next_of, link)                                             \
    for (struct type * (each) = (first), *following;                                               \
         (each) && (following = next_of(each, link), true); (each) = following)

struct timer {
    size_t position; /* in the heap, from 1; 0 when not set */
    void (*fire)(void *room, struct timer *timer);
    void *room;
};

struct base {
    struct router_config config;
    struct router_memory memory;
    void *context;               /* of every action */
    struct router_traits traits; /* in force */
    struct router_stats stats;
    router_time usable_since;       /* of some replica, with no gap */
    router_time attachment_call_at; /* the last word of a client's attach or detach, at any front */
    router_time now;
    uint64_t random, next_id;
    bool stopping;

    struct heap_entry *timers; /* a binary heap, from index 1 */
    size_t timer_count, timer_capacity;
};

static inline void *base_allocate(const struct base *base, size_t size)
{
    return base->memory.allocate(base->context, size);
}

static inline void base_release(const struct base *base, void *memory)
{
    if (memory)
        base->memory.release(base->context, memory);
}

/* From 0 up to `longest`. */
router_time base_jitter(struct base *base, router_time longest);

void timer_set(struct base *base, struct timer *timer, router_time at); /* NEVER clears it */
router_time timers_next(const struct base *base);
bool timers_fire_one(struct base *base); /* false if none is due */

void text_copy(char *to, size_t size, const char *text);
void bytes_assign(const struct base *base, struct router_bytes *owned, struct router_bytes value);
void bytes_clear(const struct base *base, struct router_bytes *owned);
uint64_t hash_bytes(struct router_bytes bytes);
uint64_t hash_mix(uint64_t value);

struct router_traits traits_of(const struct router_config *config, struct router_bytes plugin);

static inline bool bytes_equal(struct router_bytes a, struct router_bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline struct router_bytes bytes_in(const char *text)
{
    return (struct router_bytes){(const uint8_t *)text, strlen(text)};
}

static inline bool is_attachment(enum router_kind kind)
{
    return kind == ROUTER_PUBLISH || kind == ROUTER_UNPUBLISH;
}

/* Whether a late one can undo another call. These also outlive their callers, and are shared. */
static inline bool leaves_fence(enum router_kind kind)
{
    return is_attachment(kind) || kind == ROUTER_CREATE;
}

static inline router_time earlier(router_time a, router_time b)
{
    return a < b ? a : b;
}

static inline router_time later(router_time a, router_time b)
{
    return a > b ? a : b;
}

#endif
