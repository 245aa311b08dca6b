#include "proxy/store/orchestrator/draft.h"

#include "proxy/base/memory.h"

#include <stdalign.h>

#undef uthash_malloc
#define uthash_malloc(size) memory_allocate(size)

enum {
    BLOCK_SIZE = 64 << 10
};

struct draft_alias {
    UT_hash_handle hh;
    struct draft_volume *volume;
};

struct draft_block {
    struct draft_block *next;
    size_t used, size;
    alignas(void *) uint8_t data[];
};

void draft_free(struct draft *draft)
{
    HASH_CLEAR(hh, draft->nodes);
    HASH_CLEAR(hh, draft->volumes);
    HASH_CLEAR(hh, draft->aliases);
    for (struct draft_block *block = draft->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *draft = (struct draft){0};
}

void *draft_allocate(struct draft *draft, size_t size)
{
    size = (size + alignof(void *) - 1) / alignof(void *) * alignof(void *);
    struct draft_block *block = draft->blocks;
    if (!block || size > block->size - block->used) {
        size_t room = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        block = memory_zeroed(sizeof *block + room);
        block->next = draft->blocks;
        block->size = room;
        draft->blocks = block;
        if ((draft->size += room) > DRAFT_MAX_BYTES)
            draft->excess = "128 MiB of names and ids";
    }
    block->used += size;
    return block->data + block->used - size;
}

bytes draft_copy(struct draft *draft, bytes text)
{
    if (!text.size)
        return bytes_of("");
    return (bytes){memcpy(draft_allocate(draft, text.size), text.data, text.size), text.size};
}

struct draft_node *draft_find_node(const struct draft *draft, bytes key)
{
    struct draft_node *node = NULL;
    if (key.size)
        HASH_FIND(hh, draft->nodes, key.data, key.size, node);
    return node;
}

struct draft_node *draft_add_node(struct draft *draft, bytes key, bytes name)
{
    struct draft_node *node = draft_find_node(draft, key);
    if (node)
        return node;
    node = draft_allocate(draft, sizeof *node);
    node->name = draft_copy(draft, name);
    key = draft_copy(draft, key);
    HASH_ADD_KEYPTR(hh, draft->nodes, key.data, key.size, node);
    if (HASH_COUNT(draft->nodes) > CLUSTER_MAX_NODES)
        draft->excess = "20,000 nodes";
    return node;
}

void draft_drop_nameless_nodes(struct draft *draft)
{
    for (struct draft_node *node = draft->nodes, *next; node && draft->nodes; node = next) {
        next = node->hh.next;
        if (!node->name.size)
            HASH_DEL(draft->nodes, node);
    }
}

struct draft_volume *draft_find_volume(const struct draft *draft, bytes id)
{
    struct draft_volume *volume = NULL;
    if (id.size)
        HASH_FIND(hh, draft->volumes, id.data, id.size, volume);
    return volume;
}

struct draft_volume *draft_add_volume(struct draft *draft, bytes id)
{
    struct draft_volume *volume = draft_find_volume(draft, id);
    if (volume)
        return volume;
    volume = draft_allocate(draft, sizeof *volume);
    id = draft_copy(draft, id);
    volume->facts =
        (struct cluster_volume){.id = id, .name = bytes_of(""), .claim_name = bytes_of("")};
    HASH_ADD_KEYPTR(hh, draft->volumes, id.data, id.size, volume);
    if (HASH_COUNT(draft->volumes) > CLUSTER_MAX_VOLUMES)
        draft->excess = "100,000 volumes";
    return volume;
}

void draft_name_volume(struct draft *draft, struct draft_volume *volume, bytes name,
                       bytes claim_name, bytes wanted)
{
    bool is_wanted = wanted.size && (bytes_same(name, wanted) || bytes_same(claim_name, wanted));
    if (volume->facts.name.size && !is_wanted)
        return;
    volume->facts.name = draft_copy(draft, name);
    volume->facts.claim_name = draft_copy(draft, claim_name);
    volume->has_wanted_name = is_wanted;
}

void draft_add_alias(struct draft *draft, bytes name, struct draft_volume *volume)
{
    struct draft_alias *alias = draft_allocate(draft, sizeof *alias);
    alias->volume = volume;
    name = draft_copy(draft, name);
    HASH_ADD_KEYPTR(hh, draft->aliases, name.data, name.size, alias);
    if (HASH_COUNT(draft->aliases) > CLUSTER_MAX_VOLUMES)
        draft->excess = "100,000 volumes";
}

struct draft_volume *draft_find_alias(const struct draft *draft, bytes name)
{
    struct draft_alias *alias = NULL;
    if (name.size)
        HASH_FIND(hh, draft->aliases, name.data, name.size, alias);
    return alias ? alias->volume : NULL;
}

void draft_add_claim(struct draft *draft, struct draft_volume *volume, struct cluster_claim claim)
{
    claim.node = draft_copy(draft, claim.node);
    claim.node_name = draft_copy(draft, claim.node_name);
    claim.holder = draft_copy(draft, claim.holder);
    claim.release_command = draft_copy(draft, claim.release_command);
    struct draft_claim *added = draft_allocate(draft, sizeof *added);
    *added = (struct draft_claim){volume->claims, claim};
    volume->claims = added;
    volume->facts.claim_count++;
    if (++draft->claim_count > CLUSTER_MAX_CLAIMS)
        draft->excess = "200,000 claims";
}

static int compare_volumes(const void *first, const void *second)
{
    bytes a = ((const struct cluster_volume *)first)->id;
    bytes b = ((const struct cluster_volume *)second)->id;
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return memcmp(a.data, b.data, a.size);
}

static struct cluster_volume with_claims(struct draft *draft, const struct draft_volume *volume)
{
    struct cluster_volume facts = volume->facts;
    struct cluster_claim *claims = draft_allocate(draft, facts.claim_count * sizeof *claims);
    size_t index = facts.claim_count;
    for (const struct draft_claim *claim = volume->claims; claim; claim = claim->next)
        claims[--index] = claim->facts;
    facts.claims = claims;
    return facts;
}

bool draft_finish(struct draft *draft, bytes wanted, struct sieve sieve, struct cluster *cluster)
{
    struct cluster_node *nodes = draft_allocate(draft, HASH_COUNT(draft->nodes) * sizeof *nodes);
    size_t room = wanted.size ? 1 : HASH_COUNT(draft->volumes);
    struct cluster_volume *volumes = draft_allocate(draft, room * sizeof *volumes);
    *cluster = (struct cluster){.nodes = nodes, .volumes = volumes};
    for (const struct draft_node *node = draft->nodes; node; node = node->hh.next) {
        if (node->id.size)
            nodes[cluster->node_count++] = (struct cluster_node){node->id, node->name};
    }
    const struct draft_volume *by_id = draft_find_volume(draft, wanted);
    for (const struct draft_volume *volume = draft->volumes; volume; volume = volume->hh.next) {
        if (wanted.size && (by_id ? volume != by_id : !volume->has_wanted_name))
            continue;
        if (!sieve_passes(sieve, volume->facts.id))
            continue;
        if (cluster->volume_count == room)
            return false;
        volumes[cluster->volume_count++] = with_claims(draft, volume);
    }
    qsort(volumes, cluster->volume_count, sizeof *volumes, compare_volumes);
    return true;
}
