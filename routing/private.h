/* The rooms, from the lowest up. */
#ifndef ROUTING_PRIVATE_H
#define ROUTING_PRIVATE_H

#include "routing/repair/audit.h"
#include "routing/router.h"

struct router {
    struct base base;
    struct pool *pool;
    struct ledger *ledger;
    struct calls *calls;
    struct audit *audit; /* NULL unless it has been started */
};

#endif
