#include "proxy/core/replicas/resolver.h"

#include "proxy/net/dns.h"

static bool has_family(const struct endpoint *addresses, size_t count, sa_family_t family)
{
    for (size_t i = 0; i < count; i++) {
        if (addresses[i].address.any.sa_family == family)
            return true;
    }
    return false;
}

static void take_answer(struct resolver *resolver, const struct endpoint_list *found)
{
    struct endpoint_list addresses = {0};
    resolver->problem = "the name has no address";
    for (size_t i = 0; i < found->count && addresses.count < MAX_REPLICAS; i++) {
        const char *problem = options_check_backend(resolver->options, &found->items[i]);
        if (problem)
            resolver->problem = problem;
        else
            endpoint_list_add(&addresses, &found->items[i]);
    }
    resolver->fresh = addresses.count;
    if (resolver->fresh)
        resolver->problem = NULL;

    /* c-ares reports success if either of its A and AAAA queries does. So a family with no address
     * may only have failed, and counts as a blank answer. */
    for (size_t i = 0; i < resolver->addresses.count; i++) {
        const struct endpoint *old = &resolver->addresses.items[i];
        if (!has_family(addresses.items, resolver->fresh, old->address.any.sa_family))
            endpoint_list_add(&addresses, old);
    }
    endpoint_list_free(&resolver->addresses);
    resolver->addresses = addresses;
    loop_defer(resolver->changed);
}

static void on_answer(void *context, const struct endpoint_list *found)
{
    struct resolver *resolver = context;
    const char *before = resolver->problem;
    resolver->lookup = NULL;
    if (found)
        take_answer(resolver, found);
    else
        resolver->problem = "the look-up failed";
    if (resolver->problem && resolver->problem != before)
        log_line(LOG_WARN, "name not resolved", LOG_TEXT("backend", resolver->endpoint.name),
                 LOG_TEXT("reason", resolver->problem),
                 LOG_NUMBER("addresses_kept", resolver->addresses.count));
    loop_set_timer(resolver->timer, resolver->options->dns_interval);
}

static void on_due(evutil_socket_t fd, short events, void *argument)
{
    struct resolver *resolver = argument;
    resolver->lookup =
        dns_look_up(&resolver->endpoint, &resolver->options->dns_server, on_answer, resolver);
}

void resolver_start(struct resolver *resolver, const struct options *options,
                    const struct endpoint *endpoint, struct deferred *changed)
{
    *resolver = (struct resolver){
        .options = options,
        .changed = changed,
        .endpoint = *endpoint,
        .problem = "being looked up",
        .timer = loop_new_timer(on_due, resolver),
    };
    loop_set_timer(resolver->timer, 0);
}

void resolver_stop(struct resolver *resolver)
{
    dns_cancel(resolver->lookup);
    event_free(resolver->timer);
    endpoint_list_free(&resolver->addresses);
}
