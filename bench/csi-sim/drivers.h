// How real drivers and their providers differ: what they tell, refuse, lock, wait for and pull.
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

// What makes a driver answer OK without asking its provider for anything.
enum shortcut {
    NO_SHORTCUT,
    READS_VOLUME,   // the volume reads as wanted, whatever is under way
    READS_NODE_LIST // so does this process's copy of the node's disks, which it writes back whole
};

// A blind detach names no node to the provider, so it hits whoever has the volume when it lands.
enum blindness {
    NAMES_NODE,
    BLIND_IF_HELD_THERE,
    BLIND_UNLESS_HELD_ELSEWHERE
};

struct driver {
    const char *name;
    const char *plugin;
    enum paging paging;
    enum no_node no_node;
    bool lists_nodes;
    bool has_get;

    enum shortcut shortcut;
    enum blindness blindness;
    bool locks;                 // each process allows one call at a time for a volume and node
    bool ordered;               // the provider keeps a volume's operations in order
    enum grpc_status busy_node; // OK: a node takes any number of changes at once
    enum grpc_status everyday;  // when it is throttled, or gives up
    int gives_up_seconds;       // 0: it waits until it is cancelled
    int forces_after_seconds;   // a detach with more time than this leaves even a dead node

    // An attach of a volume that another node holds either takes it or gets this refusal.
    bool takes;
    enum grpc_status refusal;
    const char *before_holder;
    const char *after_holder; // NULL: the holder is not named
};

// Tells all that the CSI specification allows for, and promises nothing about work under way.
extern const struct driver unknown_driver;

// Exits with a usage error that lists the names.
const struct driver *driver_find(const char *name);
