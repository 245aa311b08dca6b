/* An inventory as it is put together. It copies every text, and owns all that it returns. Only the
 * cluster's own parts outlast the reading, since a front holds one listing while it reads the next.
 */
#ifndef PROXY_STORE_DRAFT_H
#define PROXY_STORE_DRAFT_H

#include "proxy/base/buffer.h"
#include "routing/repair/cluster.h"

#include <uthash.h>

enum {
    DRAFT_MAX_BYTES = 128 << 20 /* of its blocks, which also bounds the shared texts */
};

struct draft_node {
    UT_hash_handle hh;
    bytes name, id;       /* from `draft_share`; the id is empty unless it runs the plugin */
    int64_t silent_since; /* by Kubernetes' word; or 0 */
    bytes id_of_lost;     /* on Nomad, which lists a lost node among no plugin's */
    bool was_asked_about;
};

/* One that is not wanted has no facts. It is here because its id says whose an attachment is, and
 * may be another spelling of one that is wanted. */
struct draft_volume {
    UT_hash_handle hh; /* `hh.next` is the one added after it */
    bytes first_name;
    uint32_t place; /* among the facts, if it is wanted */
    bool is_wanted, has_wanted_name, is_multi_node, is_in_tree;
    bool is_known; /* to the orchestrator, and not only asked about */
};

/* A PersistentVolume, or a Nomad volume. */
struct draft_registration {
    bytes name, claim_name, secret;
    bool is_multi_node;
};

struct draft_alias;
struct draft_block;
struct draft_bystander;
struct draft_text;

/* All zeroes is empty. Once `excess` is set, the draft must not be finished. */
struct draft {
    bool wants_all;
    struct draft_node *nodes;
    struct draft_volume *volumes;
    struct draft_alias *aliases;
    struct draft_bystander *bystanders;
    struct draft_text *shared;
    struct buffer facts; /* a `struct cluster_volume` for each that is wanted */
    size_t wanted_count, known_count, claim_count;
    struct draft_block *kept, *scratch;
    size_t size;
    const char *excess; /* which bound was passed */
};

void draft_free(struct draft *draft);
/* Frees all but what the cluster is made of. */
void draft_trim(struct draft *draft);
/* What these two give lasts until then. */
void *draft_allocate(struct draft *draft, size_t size); /* zeroed */
bytes draft_copy(struct draft *draft, bytes text);
/* These are for the cluster. The second makes one copy, however often it is given the text. */
bytes draft_keep(struct draft *draft, bytes text);
bytes draft_share(struct draft *draft, bytes text);

/* A node's key is whatever the orchestrator knows it by. Adding what is there returns that. */
struct draft_node *draft_add_node(struct draft *draft, bytes key, bytes name);
struct draft_node *draft_find_node(const struct draft *draft, bytes key);
void draft_drop_nameless_nodes(struct draft *draft);

/* The cluster has a volume that is both wanted and added, in either order. */
struct draft_volume *draft_want(struct draft *draft, bytes id);
struct draft_volume *draft_add_volume(struct draft *draft, bytes id);
struct draft_volume *draft_find_volume(const struct draft *draft, bytes id);
bytes draft_id_of(const struct draft_volume *volume);
bytes draft_wanted_id(const struct draft *draft, size_t index); /* below `wanted_count` */
/* The volume goes by the registration with the wanted name, which makes it wanted, or else by the
 * first. Another is its twin. */
void draft_register(struct draft *draft, struct draft_volume *volume,
                    struct draft_registration registration, bytes wanted);
/* For an orchestrator whose claims refer to volumes by name. */
void draft_add_alias(struct draft *draft, bytes name, struct draft_volume *volume);
struct draft_volume *draft_find_alias(const struct draft *draft, bytes name);
/* In place of a volume and its alias, in half the room, for one that cannot come to be wanted. */
void draft_add_bystander(struct draft *draft, bytes name, bytes id);
/* Appends its id. Returns false if there is none by that name. */
bool draft_find_bystander(const struct draft *draft, bytes name, struct buffer *id);

/* Does nothing unless the volume is wanted. */
void draft_add_claim(struct draft *draft, struct draft_volume *volume, struct cluster_claim claim);
/* Its claim on that node that has no holder, until the next is added; or NULL. */
struct cluster_claim *draft_find_bare_claim(struct draft *draft, const struct draft_volume *volume,
                                            bytes node_name);

/* With a `wanted` id or name, gives only that volume. Returns false if several have the name. */
bool draft_finish(struct draft *draft, bytes wanted, struct cluster *cluster);

#endif
