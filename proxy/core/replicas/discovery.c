#include "proxy/core/replicas/discovery.h"

#include "proxy/base/memory.h"
#include "proxy/base/watch.h"
#include "proxy/config/backends_file.h"
#include "proxy/core/dispatch.h"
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
    struct resolution resolution; /* for a host name */
};

static void reconcile(struct deferred *deferred);

static struct {
    const struct options *options;
    TAILQ_HEAD(, source) sources; /* by order */
    bool file_is_blank;           /* its sources are then those it last had */
    struct watch *watch;
    struct deferred reconcile;
} discovery = {.sources = TAILQ_HEAD_INITIALIZER(discovery.sources), .reconcile.run = reconcile};

static bool is_name(const struct source *source)
{
    return source->endpoint.address_size == 0;
}

static void add_source(const struct endpoint *endpoint, unsigned order)
{
    struct source *source = memory_allocate(sizeof *source);
    *source = (struct source){.endpoint = *endpoint, .order = order};
    if (is_name(source))
        resolution_start(&source->resolution, endpoint);
    TAILQ_INSERT_TAIL(&discovery.sources, source, in_sources);
}

static void remove_source(struct source *source)
{
    TAILQ_REMOVE(&discovery.sources, source, in_sources);
    if (is_name(source))
        resolution_stop(&source->resolution);
    free(source);
}

static struct link *find_link(const char *name)
{
    struct link *link;
    LIST_FOREACH (link, links_all(), in_links) {
        if (link->replica && strcmp(link->endpoint.name, name) == 0)
            break;
    }
    return link;
}

static void each_address(void (*visit)(const struct endpoint *, unsigned order, bool blank))
{
    const struct source *source;
    TAILQ_FOREACH (source, &discovery.sources, in_sources) {
        bool blank = source->order == FROM_FILE && discovery.file_is_blank;
        const struct resolution *resolution = &source->resolution;
        if (!is_name(source))
            visit(&source->endpoint, source->order, blank);
        for (size_t i = 0; resolution->addresses.items && i < resolution->addresses.count; i++)
            visit(&resolution->addresses.items[i], source->order, blank || i >= resolution->fresh);
    }
}

static void mark_listed(const struct endpoint *endpoint, unsigned order, bool blank)
{
    struct link *link = find_link(endpoint->name);
    if (!link || link->listing == LINK_LISTED)
        return;
    link->listing = blank ? LINK_BLANK : LINK_LISTED;
    if (!blank)
        driver_keep_replica(link, order);
}

static void add_if_new(const struct endpoint *endpoint, unsigned order, bool blank)
{
    if (blank || find_link(endpoint->name))
        return;
    if (router_stats(driver_router())->replicas >= MAX_REPLICAS) {
        log_repeating(LOG_ERROR, "too many replicas; the rest are left out",
                      LOG_NUMBER("limit", MAX_REPLICAS));
        return;
    }
    log_line(LOG_INFO, "replica added", LOG_TEXT("replica", endpoint->name));
    link_new(endpoint, order);
}

static void remove_unlisted(bool even_active)
{
    struct link *link;
    LIST_FOREACH (link, links_all(), in_links) {
        if (!link->replica || link->listing == LINK_LISTED)
            continue;
        struct router_replica_view view = driver_view(link);
        if (view.removed || (view.active && !even_active))
            continue;
        driver_remove_replica(link, link->listing == LINK_BLANK);
        if (!link->replica || driver_view(link).removed)
            log_line(LOG_INFO, "replica removed", LOG_TEXT("replica", link->endpoint.name));
    }
}

static void reconcile(struct deferred *deferred)
{
    struct link *link;
    LIST_FOREACH (link, links_all(), in_links)
        link->listing = LINK_UNLISTED;
    each_address(mark_listed);
    /* The active one goes last, so that it does not hand over to another that is going. */
    remove_unlisted(false);
    remove_unlisted(true);
    each_address(add_if_new);
}

static bool has_file_source(const char *name)
{
    const struct source *source;
    TAILQ_FOREACH (source, &discovery.sources, in_sources) {
        if (source->order == FROM_FILE && strcmp(source->endpoint.name, name) == 0)
            return true;
    }
    return false;
}

static bool load_file(struct buffer *error)
{
    struct endpoint_list list = {0};
    if (!backends_file_read(&list, discovery.options, error))
        return false;
    discovery.file_is_blank = list.count == 0;
    struct source *next;
    for (struct source *source = TAILQ_FIRST(&discovery.sources); source; source = next) {
        next = TAILQ_NEXT(source, in_sources);
        if (source->order == FROM_FILE && list.count &&
            !endpoint_list_has(&list, source->endpoint.name))
            remove_source(source);
    }
    for (size_t i = 0; i < list.count; i++) {
        if (!has_file_source(list.items[i].name))
            add_source(&list.items[i], FROM_FILE);
    }
    log_line(LOG_INFO, "backends loaded", LOG_TEXT("file", discovery.options->backends_file),
             LOG_NUMBER("entries", list.count));
    endpoint_list_free(&list);
    loop_defer(&discovery.reconcile);
    return true;
}

static bool reload_file(bool retry)
{
    struct buffer error = {0};
    bool loaded = load_file(&error);
    if (!loaded && !retry)
        log_line(LOG_ERROR, "backends not loaded; the old list stays",
                 LOG_TEXT("reason", buffer_text(&error)));
    buffer_free(&error);
    return loaded;
}

bool discovery_start(const struct options *options, struct buffer *error)
{
    discovery.options = options;
    resolver_start(options, &discovery.reconcile);
    for (size_t i = 0; i < options->backends.count; i++)
        add_source(&options->backends.items[i], (unsigned)i);
    loop_defer(&discovery.reconcile);
    if (!options->backends_file)
        return true;
    discovery.watch = watch_new((const char *[]){options->backends_file}, 1, reload_file);
    return load_file(error);
}

void discovery_stop(void)
{
    loop_cancel(&discovery.reconcile);
    watch_free(discovery.watch);
    discovery.watch = NULL;
    struct source *next;
    for (struct source *source = TAILQ_FIRST(&discovery.sources); source; source = next) {
        next = TAILQ_NEXT(source, in_sources);
        remove_source(source);
    }
    resolver_stop();
}

void discovery_reload(void)
{
    watch_reload_now(discovery.watch);
}

void discovery_each_unresolved(void (*visit)(void *, const char *name, const char *problem),
                               void *context)
{
    const struct source *source;
    TAILQ_FOREACH (source, &discovery.sources, in_sources) {
        if (is_name(source) && source->resolution.addresses.count == 0)
            visit(context, source->endpoint.name, source->resolution.problem);
    }
}
