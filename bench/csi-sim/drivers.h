// How real drivers differ where an attachment can dangle: what they tell, refuse and pull.
#pragma once

#include "bench/common/grpc.h"

enum paging {
    NO_LIST,
    SHARED_TOKENS, // any replica can continue a listing
    OWN_TOKENS,    // only the replica that began it, and only until it begins another
    ONE_PAGE       // everything at once, whatever max_entries says
};

// What an Unpublish with no node does.
enum no_node {
    NO_NODE_DETACHES,
    NO_NODE_IS_REFUSED,
    NO_NODE_DOES_NOTHING
};

struct driver {
    const char *name;
    enum paging paging;
    enum no_node no_node;
    bool lists_nodes;
    bool has_get;
    bool detaches_blindly; // checks the holder on arrival, then detaches whoever has it by the end

    // An attach of a volume that another node holds either takes it or gets this refusal.
    bool takes;
    enum grpc_status refusal;
    const char *before_holder;
    const char *after_holder; // NULL: the holder is not named
};

// Does all that the CSI specification allows for.
extern const struct driver ideal_driver;

// Exits with a usage error that lists the names.
const struct driver *driver_find(const char *name);
