#include "proxy/core/replicas/resolver.h"

#include "proxy/base/memory.h"

#include <event2/dns.h>
#include <stdlib.h>

/* Outlives its resolution if need be, since evdns calls back even after a cancellation. */
struct lookup {
    struct resolution *resolution;
};

static struct {
    const struct options *options;
    struct deferred *changed;
    struct evdns_base *dns; /* made for the first host name */
} resolver;

static struct evdns_base *dns(void)
{
    if (resolver.dns)
        return resolver.dns;
    struct evdns_base *base = resolver.dns = evdns_base_new(loop_base(), 0);
    const struct endpoint *server = &resolver.options->dns_server;
    evdns_base_set_option(base, "timeout", "2");
    evdns_base_set_option(base, "attempts", "2");
    evdns_base_set_option(base, "randomize-case", "0"); /* some servers do not echo it */
    if (server->address_size) {
        evdns_base_nameserver_sockaddr_add(base, &server->address.any, server->address_size, 0);
        evdns_base_load_hosts(base, "/etc/hosts");
    } else {
        evdns_base_resolv_conf_parse(base, DNS_OPTIONS_ALL, "/etc/resolv.conf");
    }
    return base;
}

static bool has_family(const struct endpoint *addresses, size_t count, sa_family_t family)
{
    for (size_t i = 0; i < count; i++) {
        if (addresses[i].address.any.sa_family == family)
            return true;
    }
    return false;
}

static void take_answer(struct resolution *resolution, const struct evutil_addrinfo *found)
{
    struct endpoint_list addresses = {0};
    resolution->problem = "the name has no address";
    for (; found && addresses.count < MAX_REPLICAS; found = found->ai_next) {
        struct endpoint address = resolution->endpoint;
        endpoint_set_address(&address, found->ai_addr);
        const char *problem = options_check_backend(resolver.options, &address);
        if (problem)
            resolution->problem = problem;
        else if (!endpoint_list_has(&addresses, address.name))
            endpoint_list_add(&addresses, &address);
    }
    resolution->fresh = addresses.count;
    if (resolution->fresh)
        resolution->problem = NULL;

    /* evdns reports success if either of its A and AAAA queries does. So a family with no address
     * may only have failed, and counts as a blank answer. */
    for (size_t i = 0; i < resolution->addresses.count; i++) {
        const struct endpoint *old = &resolution->addresses.items[i];
        if (!has_family(addresses.items, resolution->fresh, old->address.any.sa_family))
            endpoint_list_add(&addresses, old);
    }
    endpoint_list_free(&resolution->addresses);
    resolution->addresses = addresses;
    loop_defer(resolver.changed);
}

static void on_answer(int error, struct evutil_addrinfo *found, void *argument)
{
    struct lookup *lookup = argument;
    struct resolution *resolution = lookup->resolution;
    free(lookup);
    if (resolution) {
        const char *before = resolution->problem;
        resolution->lookup = NULL;
        if (error == 0 || error == EVUTIL_EAI_NONAME || error == EVUTIL_EAI_NODATA)
            take_answer(resolution, found);
        else
            resolution->problem = "the look-up failed, or found no record";
        if (resolution->problem && resolution->problem != before)
            log_line(LOG_WARN, "name not resolved", LOG_TEXT("backend", resolution->endpoint.name),
                     LOG_TEXT("reason", resolution->problem),
                     LOG_NUMBER("addresses_kept", resolution->addresses.count));
        loop_set_timer(resolution->timer, resolver.options->dns_interval);
    }
    if (found)
        evutil_freeaddrinfo(found);
}

static void on_due(evutil_socket_t fd, short events, void *argument)
{
    struct resolution *resolution = argument;
    struct evutil_addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_protocol = IPPROTO_TCP};
    resolution->lookup = memory_allocate(sizeof *resolution->lookup);
    resolution->lookup->resolution = resolution;
    evdns_getaddrinfo(dns(), resolution->endpoint.host, NULL, &hints, on_answer,
                      resolution->lookup);
}

void resolution_start(struct resolution *resolution, const struct endpoint *endpoint)
{
    *resolution = (struct resolution){
        .endpoint = *endpoint,
        .problem = "being looked up",
        .timer = loop_new_timer(on_due, resolution),
    };
    loop_set_timer(resolution->timer, 0);
}

void resolution_stop(struct resolution *resolution)
{
    if (resolution->lookup)
        resolution->lookup->resolution = NULL;
    event_free(resolution->timer);
    endpoint_list_free(&resolution->addresses);
}

void resolver_start(const struct options *options, struct deferred *changed)
{
    resolver.options = options;
    resolver.changed = changed;
}

void resolver_stop(void)
{
    if (!resolver.dns)
        return;
    evdns_base_free(resolver.dns, 1);
    resolver.dns = NULL;
    loop_pass(false); /* the look-ups just failed are freed in their callbacks */
}
