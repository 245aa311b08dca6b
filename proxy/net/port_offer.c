#include "proxy/net/port_offer.h"

#include "proxy/base/loop.h"
#include "proxy/base/memory.h"
#include "proxy/net/inherited.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    OFFERS_PER_PORT = 16 /* one for each address that listens on it */
};

struct port_offer {
    struct event *wanted;
    void (*give_up)(void *context);
    void *context;
};

static struct sockaddr_un meeting_place(uint16_t port, int number)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "csimux-offers-port-%u-%d", port,
             number);
    return address;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static bool take_free_place(int fd, uint16_t port)
{
    for (int number = 0; number < OFFERS_PER_PORT; number++) {
        struct sockaddr_un place = meeting_place(port, number);
        if (bind(fd, (struct sockaddr *)&place, sizeof place) == 0)
            return true;
    }
    return false;
}

static void withdraw(struct port_offer *offer)
{
    int fd = event_get_fd(offer->wanted);
    event_free(offer->wanted);
    close(fd);
    offer->wanted = NULL;
}

static void on_wanted(evutil_socket_t fd, short events, void *argument)
{
    struct port_offer *offer = argument;
    withdraw(offer); /* the successor may need the name for its own drain */
    offer->give_up(offer->context);
}

struct port_offer *port_offer_make(int fd, void (*give_up)(void *context), void *context)
{
    struct sockaddr_in6 own = {0}; /* the port is at the same place in both families */
    getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own});
    int waiting = inherited_has(fd) ? -1 : new_socket();
    if (waiting < 0)
        return NULL;
    if (!take_free_place(waiting, ntohs(own.sin6_port))) {
        close(waiting);
        return NULL;
    }
    struct port_offer *offer = memory_allocate(sizeof *offer);
    *offer = (struct port_offer){event_new(loop_base(), waiting, EV_READ, on_wanted, offer),
                                 give_up, context};
    event_add(offer->wanted, NULL);
    return offer;
}

void port_offer_free(struct port_offer *offer)
{
    if (offer && offer->wanted)
        withdraw(offer);
    free(offer);
}

void port_offer_accept(uint16_t port)
{
    int fd = new_socket();
    if (fd < 0)
        return;
    for (int number = 0; number < OFFERS_PER_PORT; number++) {
        struct sockaddr_un place = meeting_place(port, number);
        sendto(fd, "", 1, 0, (struct sockaddr *)&place, sizeof place);
    }
    close(fd);
}
