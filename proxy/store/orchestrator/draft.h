/* An inventory as it is put together. It copies every text, and owns all that it returns. */
#ifndef PROXY_STORE_DRAFT_H
#define PROXY_STORE_DRAFT_H

#include "proxy/base/buffer.h"
#include "routing/repair/cluster.h"

#include <uthash.h>

enum {
    DRAFT_MAX_BYTES = 128 << 20
};

struct draft_node {
    UT_hash_handle hh;
    bytes name, id; /* the id is empty unless it runs the plugin */
};

struct draft_claim {
    struct draft_claim *next;
    struct cluster_claim facts;
};

struct draft_volume {
    UT_hash_handle hh; /* `hh.next` is the one added after it */
    struct cluster_volume facts;
    struct draft_claim *claims;
    bool has_wanted_name;
};

/* Chooses among volumes by id. All zeroes passes every one. */
struct sieve {
    bool (*passes)(const void *context, bytes id);
    const void *context;
};

static inline bool sieve_passes(struct sieve sieve, bytes id)
{
    return !sieve.passes || sieve.passes(sieve.context, id);
}

struct draft_alias;
struct draft_block;

/* All zeroes is empty. Once `excess` is set, the draft must not be finished. */
struct draft {
    struct draft_node *nodes;
    struct draft_volume *volumes;
    struct draft_alias *aliases;
    size_t claim_count;
    struct draft_block *blocks;
    size_t size;
    const char *excess; /* which bound was passed */
};

void draft_free(struct draft *draft);
void *draft_allocate(struct draft *draft, size_t size); /* zeroed */
bytes draft_copy(struct draft *draft, bytes text);

/* A node's key is whatever the orchestrator knows it by. Adding what is there returns that. */
struct draft_node *draft_add_node(struct draft *draft, bytes key, bytes name);
struct draft_node *draft_find_node(const struct draft *draft, bytes key);
void draft_drop_nameless_nodes(struct draft *draft);
struct draft_volume *draft_add_volume(struct draft *draft, bytes id);
struct draft_volume *draft_find_volume(const struct draft *draft, bytes id);
/* Of a volume's names, the wanted one is kept, or else the first. */
void draft_name_volume(struct draft *draft, struct draft_volume *volume, bytes name,
                       bytes claim_name, bytes wanted);
/* For an orchestrator whose claims refer to volumes by name. */
void draft_add_alias(struct draft *draft, bytes name, struct draft_volume *volume);
struct draft_volume *draft_find_alias(const struct draft *draft, bytes name);
void draft_add_claim(struct draft *draft, struct draft_volume *volume, struct cluster_claim claim);

/* Gives the volumes that pass the sieve, or only the wanted one. Returns false if several have the
 * wanted name. */
bool draft_finish(struct draft *draft, bytes wanted, struct sieve sieve, struct cluster *cluster);

#endif
