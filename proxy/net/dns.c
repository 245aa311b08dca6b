#include "proxy/net/dns.h"

#include "proxy/base/loop.h"
#include "proxy/base/memory.h"

#include <ares.h>

enum {
    /* c-ares doubles it for the second try, and gives the A records only once AAAA has run out of
     * tries too. That must leave an HTTP request some of its time. */
    FIRST_TIMEOUT_MS = 750,
    TRIES = 2,
};

struct watched_socket {
    LIST_ENTRY(watched_socket) in_lookup;
    struct event *event;
};

/* Each has a c-ares channel of its own, since a channel reads resolv.conf only when it is made. */
struct dns_lookup {
    struct endpoint endpoint;
    dns_answered *answered;
    void *context;
    ares_channel channel;
    LIST_HEAD(, watched_socket) sockets;
    struct event *timer;
    struct deferred finish; /* a channel cannot be destroyed from its own callback */
    bool failed, may_have_searched;
    struct endpoint_list found;
};

static void set_timer(struct dns_lookup *lookup)
{
    struct timeval delay;
    if (ares_timeout(lookup->channel, NULL, &delay))
        evtimer_add(lookup->timer, &delay);
}

static void on_event(evutil_socket_t fd, short events, void *argument)
{
    struct dns_lookup *lookup = argument;
    ares_process_fd(lookup->channel, events & EV_READ ? fd : ARES_SOCKET_BAD,
                    events & EV_WRITE ? fd : ARES_SOCKET_BAD);
    set_timer(lookup);
}

static void watch_socket(void *argument, ares_socket_t fd, int readable, int writable)
{
    struct dns_lookup *lookup = argument;
    struct watched_socket *watched;
    LIST_FOREACH (watched, &lookup->sockets, in_lookup) {
        if (event_get_fd(watched->event) == fd) {
            LIST_REMOVE(watched, in_lookup);
            event_free(watched->event);
            free(watched);
            break;
        }
    }
    if (!readable && !writable)
        return;
    short events = (short)(EV_PERSIST | (readable ? EV_READ : 0) | (writable ? EV_WRITE : 0));
    watched = memory_allocate(sizeof *watched);
    watched->event = event_new(loop_base(), fd, events, on_event, lookup);
    event_add(watched->event, NULL);
    LIST_INSERT_HEAD(&lookup->sockets, watched, in_lookup);
}

static void ask(struct dns_lookup *lookup, const char *suffix);

static void on_answer(void *argument, int status, int timeouts, struct ares_addrinfo *answer)
{
    struct dns_lookup *lookup = argument;
    bool is_absent = status == ARES_ENOTFOUND || status == ARES_ENODATA;
    lookup->failed = status != ARES_SUCCESS && (lookup->failed || !is_absent);
    /* c-ares gives up at a search domain that fails, and 1.18 also at ".". */
    if (lookup->failed && lookup->may_have_searched) {
        lookup->may_have_searched = false;
        ask(lookup, ".");
        return;
    }
    const struct ares_addrinfo_node *node = answer ? answer->nodes : NULL;
    for (; node && lookup->found.count < DNS_MAX_ADDRESSES; node = node->ai_next) {
        struct endpoint address = lookup->endpoint;
        endpoint_set_address(&address, node->ai_addr);
        if (!endpoint_list_has(&lookup->found, address.name))
            endpoint_list_add(&lookup->found, &address);
    }
    if (answer)
        ares_freeaddrinfo(answer);
    loop_defer(&lookup->finish);
}

static void ask(struct dns_lookup *lookup, const char *suffix)
{
    /* Sorting would open a socket towards each address, and the router has its own order. */
    const struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT, .ai_family = AF_UNSPEC};
    struct buffer name = {0};
    buffer_format(&name, "%s%s", lookup->endpoint.host, suffix);
    ares_getaddrinfo(lookup->channel, buffer_text(&name), NULL, &hints, on_answer, lookup);
    buffer_free(&name);
}

static void finish(struct deferred *deferred)
{
    struct dns_lookup *lookup = CONTAINER_OF(deferred, struct dns_lookup, finish);
    lookup->answered(lookup->context, lookup->failed ? NULL : &lookup->found);
    dns_cancel(lookup);
}

static int use_only(ares_channel channel, const struct endpoint *server)
{
    struct ares_addr_port_node node = {.family = server->address.any.sa_family,
                                       .udp_port = server->port,
                                       .tcp_port = server->port};
    if (node.family == AF_INET)
        node.addr.addr4 = server->address.in.sin_addr;
    else
        memcpy(&node.addr.addr6, &server->address.in6.sin6_addr, sizeof node.addr.addr6);
    return ares_set_servers_ports(channel, &node);
}

struct dns_lookup *dns_look_up(const struct endpoint *endpoint, const struct endpoint *server,
                               dns_answered *answered, void *context)
{
    struct dns_lookup *lookup = memory_allocate(sizeof *lookup);
    *lookup = (struct dns_lookup){.endpoint = *endpoint,
                                  .answered = answered,
                                  .context = context,
                                  .timer = loop_new_timer(on_event, lookup),
                                  .finish.run = finish};
    struct ares_options options = {.flags = ARES_FLAG_NOSEARCH,
                                   .timeout = FIRST_TIMEOUT_MS,
                                   .tries = TRIES,
                                   .lookups = (char[]){"fb"}, /* the hosts file, then DNS */
                                   .sock_state_cb = watch_socket,
                                   .sock_state_cb_data = lookup};
    int given = ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS | ARES_OPT_SOCK_STATE_CB;
    /* No search list. c-ares 1.18 heeds only the empty list, and 1.34 only the flag. */
    if (server->address_size)
        given |= ARES_OPT_DOMAINS | ARES_OPT_FLAGS;
    int status = ares_init_options(&lookup->channel, &options, given);
    if (status == ARES_SUCCESS && server->address_size)
        status = use_only(lookup->channel, server);
    if (status != ARES_SUCCESS) {
        on_answer(lookup, status, 0, NULL);
        return lookup;
    }
    lookup->may_have_searched = !server->address_size;
    ask(lookup, "");
    set_timer(lookup);
    return lookup;
}

void dns_cancel(struct dns_lookup *lookup)
{
    if (!lookup)
        return;
    lookup->may_have_searched = false;
    if (lookup->channel)
        ares_destroy(lookup->channel); /* which calls `on_answer`, and gives up each socket */
    loop_cancel(&lookup->finish);
    event_free(lookup->timer);
    endpoint_list_free(&lookup->found);
    free(lookup);
}
