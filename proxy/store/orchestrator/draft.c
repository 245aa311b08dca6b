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

struct draft_bystander {
    UT_hash_handle hh;
    bytes id_start, id_end; /* long ids are paths, which most disks share up to the last slash */
};

struct draft_text {
    UT_hash_handle hh;
};

struct draft_block {
    struct draft_block *next;
    size_t used, size;
    alignas(void *) uint8_t data[];
};

static void free_blocks(struct draft_block **blocks)
{
    for (struct draft_block *next; *blocks; *blocks = next) {
        next = (*blocks)->next;
        free(*blocks);
    }
}

void draft_trim(struct draft *draft)
{
    HASH_CLEAR(hh, draft->nodes);
    HASH_CLEAR(hh, draft->volumes);
    HASH_CLEAR(hh, draft->aliases);
    HASH_CLEAR(hh, draft->bystanders);
    HASH_CLEAR(hh, draft->shared);
    free_blocks(&draft->scratch);
}

void draft_free(struct draft *draft)
{
    draft_trim(draft);
    free_blocks(&draft->kept);
    buffer_free(&draft->facts);
    *draft = (struct draft){0};
}

static void *allocate_in(struct draft *draft, struct draft_block **blocks, size_t size)
{
    size = (size + alignof(void *) - 1) / alignof(void *) * alignof(void *);
    struct draft_block *block = *blocks;
    if (!block || size > block->size - block->used) {
        size_t room = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        block = memory_zeroed(sizeof *block + room);
        block->next = *blocks;
        block->size = room;
        *blocks = block;
        if ((draft->size += room) > DRAFT_MAX_BYTES)
            draft->excess = "128 MiB of names and ids";
    }
    block->used += size;
    return block->data + block->used - size;
}

static bytes copy_into(struct draft *draft, struct draft_block **blocks, bytes text)
{
    if (!text.size)
        return bytes_of("");
    return (bytes){memcpy(allocate_in(draft, blocks, text.size), text.data, text.size), text.size};
}

void *draft_allocate(struct draft *draft, size_t size)
{
    return allocate_in(draft, &draft->scratch, size);
}

bytes draft_copy(struct draft *draft, bytes text)
{
    return copy_into(draft, &draft->scratch, text);
}

bytes draft_keep(struct draft *draft, bytes text)
{
    return copy_into(draft, &draft->kept, text);
}

bytes draft_share(struct draft *draft, bytes text)
{
    if (!text.size)
        return bytes_of("");
    struct draft_text *shared;
    HASH_FIND(hh, draft->shared, text.data, text.size, shared);
    if (shared)
        return (bytes){shared->hh.key, text.size};
    shared = draft_allocate(draft, sizeof *shared);
    text = draft_keep(draft, text);
    HASH_ADD_KEYPTR(hh, draft->shared, text.data, text.size, shared);
    return text;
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
    node->name = draft_share(draft, name);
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

bytes draft_id_of(const struct draft_volume *volume)
{
    return (bytes){volume->hh.key, volume->hh.keylen};
}

static struct cluster_volume *facts_at(const struct draft *draft, size_t place)
{
    return (struct cluster_volume *)draft->facts.data + place;
}

bytes draft_wanted_id(const struct draft *draft, size_t index)
{
    return facts_at(draft, index)->id;
}

static void add_facts(struct draft *draft, struct draft_volume *volume, bytes kept_id)
{
    bytes none = bytes_of("");
    struct cluster_volume facts = {.id = kept_id,
                                   .name = draft_keep(draft, volume->first_name),
                                   .claim_name = none,
                                   .twin_name = none,
                                   .secret = none};
    buffer_add(&draft->facts, &facts, sizeof facts);
    volume->is_wanted = true;
    volume->place = (uint32_t)draft->wanted_count++;
    if (draft->wanted_count > CLUSTER_MAX_VOLUMES)
        draft->excess = "100,000 volumes";
}

static struct draft_volume *new_volume(struct draft *draft, bytes id, bool is_wanted)
{
    struct draft_volume *volume = draft_allocate(draft, sizeof *volume);
    id = is_wanted ? draft_keep(draft, id) : draft_copy(draft, id);
    HASH_ADD_KEYPTR(hh, draft->volumes, id.data, id.size, volume);
    if (is_wanted)
        add_facts(draft, volume, id);
    return volume;
}

struct draft_volume *draft_want(struct draft *draft, bytes id)
{
    struct draft_volume *volume = draft_find_volume(draft, id);
    if (!volume)
        return new_volume(draft, id, true);
    if (!volume->is_wanted)
        add_facts(draft, volume, draft_keep(draft, id));
    return volume;
}

struct draft_volume *draft_add_volume(struct draft *draft, bytes id)
{
    struct draft_volume *volume = draft_find_volume(draft, id);
    if (!volume)
        volume = new_volume(draft, id, draft->wants_all);
    if (!volume->is_known && ++draft->known_count > CLUSTER_MAX_VOLUMES)
        draft->excess = "100,000 volumes";
    volume->is_known = true;
    return volume;
}

void draft_register(struct draft *draft, struct draft_volume *volume,
                    struct draft_registration registration, bytes wanted)
{
    bool has_wanted_name = wanted.size && (bytes_same(registration.name, wanted) ||
                                           bytes_same(registration.claim_name, wanted));
    if (has_wanted_name)
        draft_want(draft, draft_id_of(volume));
    volume->has_wanted_name |= has_wanted_name;
    volume->is_multi_node |= registration.is_multi_node;
    bytes name = volume->is_wanted ? draft_keep(draft, registration.name)
                                   : draft_copy(draft, registration.name);
    if (!volume->first_name.size)
        volume->first_name = name;
    if (!volume->is_wanted)
        return;
    struct cluster_volume *facts = facts_at(draft, volume->place);
    if (facts->name.size && !has_wanted_name) {
        facts->twin_name = name;
        return;
    }
    facts->twin_name = facts->name;
    facts->name = name;
    facts->claim_name = draft_keep(draft, registration.claim_name);
    facts->secret = draft_share(draft, registration.secret);
}

void draft_add_alias(struct draft *draft, bytes name, struct draft_volume *volume)
{
    struct draft_alias *alias = draft_allocate(draft, sizeof *alias);
    alias->volume = volume;
    name = bytes_same(name, volume->first_name) ? volume->first_name : draft_copy(draft, name);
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

void draft_add_bystander(struct draft *draft, bytes name, bytes id)
{
    const uint8_t *slash = memrchr(id.data, '/', id.size);
    size_t start = slash ? (size_t)(slash - id.data) : 0;
    struct draft_bystander *bystander = draft_allocate(draft, sizeof *bystander);
    bystander->id_start = draft_share(draft, (bytes){id.data, start});
    bystander->id_end = draft_copy(draft, bytes_after(id, start));
    name = draft_copy(draft, name);
    HASH_ADD_KEYPTR(hh, draft->bystanders, name.data, name.size, bystander);
    if (HASH_COUNT(draft->bystanders) > CLUSTER_MAX_VOLUMES)
        draft->excess = "100,000 volumes";
}

bool draft_find_bystander(const struct draft *draft, bytes name, struct buffer *id)
{
    struct draft_bystander *bystander = NULL;
    if (name.size)
        HASH_FIND(hh, draft->bystanders, name.data, name.size, bystander);
    if (!bystander)
        return false;
    buffer_add(id, bystander->id_start.data, bystander->id_start.size);
    buffer_add(id, bystander->id_end.data, bystander->id_end.size);
    return true;
}

/* Nearly every volume has one claim at most, so its room starts at one, and doubles. */
static struct cluster_claim *room_for_claim(struct draft *draft, struct cluster_volume *facts)
{
    size_t count = facts->claim_count++, size = sizeof *facts->claims;
    if (count == 0)
        facts->claims = allocate_in(draft, &draft->kept, size);
    else if ((count & (count - 1)) == 0)
        facts->claims =
            memcpy(allocate_in(draft, &draft->kept, 2 * count * size), facts->claims, count * size);
    return (struct cluster_claim *)&facts->claims[count];
}

void draft_add_claim(struct draft *draft, struct draft_volume *volume, struct cluster_claim claim)
{
    if (!volume->is_wanted)
        return;
    claim.node = draft_share(draft, claim.node);
    claim.node_name = draft_share(draft, claim.node_name);
    claim.holder = draft_keep(draft, claim.holder);
    claim.release_command = draft_keep(draft, claim.release_command);
    *room_for_claim(draft, facts_at(draft, volume->place)) = claim;
    if (++draft->claim_count > CLUSTER_MAX_CLAIMS)
        draft->excess = "200,000 claims";
}

struct cluster_claim *draft_find_bare_claim(struct draft *draft, const struct draft_volume *volume,
                                            bytes node_name)
{
    const struct cluster_volume *facts = volume->is_wanted ? facts_at(draft, volume->place) : NULL;
    for (size_t i = 0; facts && i < facts->claim_count; i++) {
        const struct cluster_claim *claim = &facts->claims[i];
        if (!claim->holder.size && bytes_same(claim->node_name, node_name))
            return (struct cluster_claim *)claim;
    }
    return NULL;
}

static int compare_volumes(const void *first, const void *second)
{
    bytes a = ((const struct cluster_volume *)first)->id;
    bytes b = ((const struct cluster_volume *)second)->id;
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return memcmp(a.data, b.data, a.size);
}

/* One that is not to be given loses its id. */
static void settle_facts(struct draft *draft, bytes wanted)
{
    const struct draft_volume *by_id = draft_find_volume(draft, wanted);
    for (const struct draft_volume *volume = draft->volumes; volume; volume = volume->hh.next) {
        if (!volume->is_wanted)
            continue;
        struct cluster_volume *facts = facts_at(draft, volume->place);
        facts->is_multi_node = volume->is_multi_node || !facts->name.size;
        bool is_the_one = by_id && by_id->is_known ? volume == by_id : volume->has_wanted_name;
        if (!volume->is_known || (wanted.size && !is_the_one))
            facts->id.size = 0;
    }
}

bool draft_finish(struct draft *draft, bytes wanted, struct cluster *cluster)
{
    struct cluster_node *nodes =
        allocate_in(draft, &draft->kept, HASH_COUNT(draft->nodes) * sizeof *nodes);
    struct cluster_volume *volumes = (struct cluster_volume *)draft->facts.data;
    *cluster = (struct cluster){.nodes = nodes, .volumes = volumes};
    for (const struct draft_node *node = draft->nodes; node; node = node->hh.next) {
        if (node->id.size)
            nodes[cluster->node_count++] = (struct cluster_node){node->id, node->name};
    }
    settle_facts(draft, wanted);
    for (size_t i = 0; i < draft->wanted_count; i++) {
        if (volumes[i].id.size)
            volumes[cluster->volume_count++] = volumes[i];
    }
    if (cluster->volume_count)
        qsort(volumes, cluster->volume_count, sizeof *volumes, compare_volumes);
    return !wanted.size || cluster->volume_count <= 1;
}
