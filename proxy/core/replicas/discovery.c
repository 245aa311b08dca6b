#include "proxy/core/replicas/discovery.h"

#include "proxy/base/memory.h"
#include "proxy/base/watch.h"
#include "proxy/config/backends_file.h"
#include "proxy/core/replicas/resolver.h"

#include <limits.h>
#include <stdlib.h>

/* Every line of the file has this order, so the router ranks those replicas by name. */
#define FROM_FILE UINT_MAX

/* One --backend, or one line of the file. */
struct source {
    TAILQ_ENTRY(source) in_sources;
    struct endpoint endpoint;
    unsigned order;
    struct resolver resolver; /* for a host name */
};

static bool is_name(const struct source *source)
{
    return source->endpoint.address_size == 0;
}

static void add_source(struct discovery *discovery, const struct endpoint *endpoint, unsigned order)
{
    struct source *source = memory_allocate(sizeof *source);
    *source = (struct source){.endpoint = *endpoint, .order = order};
    if (is_name(source))
        resolver_start(&source->resolver, discovery->options, endpoint, &discovery->reconcile);
    TAILQ_INSERT_TAIL(&discovery->sources, source, in_sources);
}

static void remove_source(struct discovery *discovery, struct source *source)
{
    TAILQ_REMOVE(&discovery->sources, source, in_sources);
    if (is_name(source))
        resolver_stop(&source->resolver);
    free(source);
}

static struct replica *find_replica(const struct discovery *discovery, const char *name)
{
    struct replica *replica;
    LIST_FOREACH (replica, &discovery->replicas->all, in_replicas) {
        if (replica->handle && strcmp(replica->endpoint.name, name) == 0)
            break;
    }
    return replica;
}

static void each_address(struct discovery *discovery,
                         void (*visit)(struct discovery *, const struct endpoint *, unsigned order,
                                       bool blank))
{
    const struct source *source;
    TAILQ_FOREACH (source, &discovery->sources, in_sources) {
        bool blank = source->order == FROM_FILE && discovery->file_is_blank;
        const struct resolver *resolver = &source->resolver;
        if (!is_name(source))
            visit(discovery, &source->endpoint, source->order, blank);
        for (size_t i = 0; resolver->addresses.items && i < resolver->addresses.count; i++)
            visit(discovery, &resolver->addresses.items[i], source->order,
                  blank || i >= resolver->fresh);
    }
}

static void mark_listed(struct discovery *discovery, const struct endpoint *endpoint,
                        unsigned order, bool blank)
{
    struct replica *replica = find_replica(discovery, endpoint->name);
    if (!replica || replica->listing == REPLICA_LISTED)
        return;
    replica->listing = blank ? REPLICA_BLANK : REPLICA_LISTED;
    if (!blank)
        router_replica_keep(discovery->replicas->router, loop_now(), replica->handle, order);
}

static void add_if_new(struct discovery *discovery, const struct endpoint *endpoint, unsigned order,
                       bool blank)
{
    if (blank || find_replica(discovery, endpoint->name))
        return;
    if (router_stats(discovery->replicas->router)->replicas >= MAX_REPLICAS) {
        log_repeating(LOG_ERROR, "too many replicas; the rest are left out",
                      LOG_NUMBER("limit", MAX_REPLICAS));
        return;
    }
    log_line(LOG_INFO, "replica added", LOG_TEXT("replica", endpoint->name));
    replica_add(discovery->replicas, endpoint, order);
}

static void remove_unlisted(struct discovery *discovery, bool even_active)
{
    struct replica *replica;
    LIST_FOREACH (replica, &discovery->replicas->all, in_replicas) {
        if (!replica->handle || replica->listing == REPLICA_LISTED)
            continue;
        struct router_replica_view view = replica_view(replica);
        if (view.removed || (view.active && !even_active))
            continue;
        router_replica_remove(discovery->replicas->router, loop_now(), replica->handle,
                              replica->listing == REPLICA_BLANK);
        if (!replica->handle || replica_view(replica).removed)
            log_line(LOG_INFO, "replica removed", LOG_TEXT("replica", replica->endpoint.name));
    }
}

static void reconcile(struct deferred *deferred)
{
    struct discovery *discovery = CONTAINER_OF(deferred, struct discovery, reconcile);
    struct replica *replica;
    LIST_FOREACH (replica, &discovery->replicas->all, in_replicas)
        replica->listing = REPLICA_UNLISTED;
    each_address(discovery, mark_listed);
    /* The active one goes last, so that it does not hand over to another that is going. */
    remove_unlisted(discovery, false);
    remove_unlisted(discovery, true);
    each_address(discovery, add_if_new);
}

static bool has_file_source(struct discovery *discovery, const char *name)
{
    const struct source *source;
    TAILQ_FOREACH (source, &discovery->sources, in_sources) {
        if (source->order == FROM_FILE && strcmp(source->endpoint.name, name) == 0)
            return true;
    }
    return false;
}

static bool load_file(struct discovery *discovery, struct buffer *error)
{
    struct endpoint_list list = {0};
    if (!backends_file_read(&list, discovery->options, error))
        return false;
    discovery->file_is_blank = list.count == 0;
    for (size_t i = 0; i < list.count; i++) {
        if (!has_file_source(discovery, list.items[i].name))
            add_source(discovery, &list.items[i], FROM_FILE);
    }
    struct source *next;
    for (struct source *source = TAILQ_FIRST(&discovery->sources); source; source = next) {
        next = TAILQ_NEXT(source, in_sources);
        if (source->order == FROM_FILE && list.count &&
            !endpoint_list_has(&list, source->endpoint.name))
            remove_source(discovery, source);
    }
    log_line(LOG_INFO, "backends loaded", LOG_TEXT("file", discovery->options->backends_file),
             LOG_NUMBER("entries", list.count));
    endpoint_list_free(&list);
    loop_defer(&discovery->reconcile);
    return true;
}

static bool reload_file(void *discovery, bool retry)
{
    struct buffer error = {0};
    bool loaded = load_file(discovery, &error);
    if (!loaded && !retry)
        log_line(LOG_ERROR, "backends not loaded; the old list stays",
                 LOG_TEXT("reason", buffer_text(&error)));
    buffer_free(&error);
    return loaded;
}

bool discovery_start(struct discovery *discovery, const struct options *options,
                     struct replicas *replicas, struct buffer *error)
{
    *discovery =
        (struct discovery){.options = options, .replicas = replicas, .reconcile.run = reconcile};
    TAILQ_INIT(&discovery->sources);
    for (size_t i = 0; i < options->backends.count; i++)
        add_source(discovery, &options->backends.items[i], (unsigned)i);
    loop_defer(&discovery->reconcile);
    if (!options->backends_file)
        return true;
    discovery->watch =
        watch_new((const char *[]){options->backends_file}, 1, reload_file, discovery);
    return load_file(discovery, error);
}

void discovery_stop(struct discovery *discovery)
{
    loop_cancel(&discovery->reconcile);
    watch_free(discovery->watch);
    discovery->watch = NULL;
    struct source *next;
    for (struct source *source = TAILQ_FIRST(&discovery->sources); source; source = next) {
        next = TAILQ_NEXT(source, in_sources);
        remove_source(discovery, source);
    }
}

void discovery_reload(struct discovery *discovery)
{
    watch_reload_now(discovery->watch);
}

/* A name keeps its last addresses through blank answers, but not a replica that is down. */
static bool stands_for_none(const struct discovery *discovery, const struct resolver *resolver)
{
    for (size_t i = 0; i < resolver->addresses.count; i++) {
        const struct replica *replica = find_replica(discovery, resolver->addresses.items[i].name);
        if (replica && !replica_view(replica).removed)
            return false;
    }
    return resolver->problem != NULL;
}

void discovery_each_unresolved(const struct discovery *discovery,
                               void (*visit)(void *, const char *name, const char *problem),
                               void *context)
{
    const struct source *source;
    TAILQ_FOREACH (source, &discovery->sources, in_sources) {
        if (is_name(source) && stands_for_none(discovery, &source->resolver))
            visit(context, source->endpoint.name, source->resolver.problem);
    }
}
