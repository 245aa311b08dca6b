/* One running proxy: the router, and the parts around it. dispatch.h starts and stops it. */
#ifndef CORE_CORE_H
#define CORE_CORE_H

#include "proxy/core/clients/client.h"
#include "proxy/core/history.h"
#include "proxy/core/home.h"
#include "proxy/core/recent.h"
#include "proxy/core/replicas/discovery.h"
#include "proxy/core/served_identity.h"
#include "proxy/net/listener.h"
#include "proxy/store/audit/auditor.h"

struct core {
    const struct options *options;
    uint64_t life;
    router_time started;
    bool shutting_down;

    struct router *router;
    struct event *tick;
    router_time tick_at;

    struct transport transport;
    struct listener *listeners[MAX_LIST_ENTRIES]; /* opened and closed by whoever serves */
    size_t listener_count;
    struct clients clients;
    struct replicas replicas;
    struct discovery discovery;
    struct served_identity served;
    struct home home;
    struct driver_queries queries;
    struct auditor auditor;
    LIST_HEAD(, audit_waiter) audit_waiters;
    LIST_HEAD(, look_waiter) looks;
    LIST_HEAD(, why) whys;
    size_t audit_waiter_count, look_count, why_count;
    struct history history;
    struct recent recent;
    uint64_t fences_lifted[ROUTER_PROOFS];
};

#endif
