/* A copy of the driver's word, by the hash of each volume's id. */
#include "routing/repair/private.h"

struct place {
    uint64_t volume; /* 0 in a free slot */
    struct router_bytes node;
};

/* The nodes' ids follow the slots, of which at least one is free. */
struct listing {
    router_time began;
    size_t slot_count;
    struct place slots[];
};

static uint64_t key_of(struct router_bytes volume)
{
    return hash_bytes(volume) | 1;
}

static size_t slot_of(const struct listing *listing, uint64_t key, size_t position)
{
    return ((key >> 1) % listing->slot_count + position) % listing->slot_count;
}

struct listing *listing_new(const struct base *base, const struct audit_sight *sight,
                            router_time began)
{
    size_t slots = 2 * sight->count + 1,
           size = sizeof(struct listing) + slots * sizeof(struct place), texts = 0;
    for (size_t i = 0; i < sight->count; i++)
        texts += sight->attachments[i].node.size;
    struct listing *listing = memset(base_allocate(base, size + texts), 0, size);
    listing->began = began;
    listing->slot_count = slots;
    uint8_t *text = (uint8_t *)listing + size;
    for (size_t i = 0; i < sight->count; i++) {
        struct router_bytes node = sight->attachments[i].node;
        uint64_t key = key_of(sight->attachments[i].volume);
        size_t position = 0;
        while (listing->slots[slot_of(listing, key, position)].volume)
            position++;
        listing->slots[slot_of(listing, key, position)] = (struct place){key, {text, node.size}};
        if (node.size)
            memcpy(text, node.data, node.size);
        text += node.size;
    }
    return listing;
}

router_time listing_began(const struct listing *listing)
{
    return listing->began;
}

static const struct place *next_place(const struct listing *listing, struct router_bytes volume,
                                      size_t *position)
{
    uint64_t key = key_of(volume);
    for (const struct place *place;
         (place = &listing->slots[slot_of(listing, key, *position)])->volume;) {
        ++*position;
        if (place->volume == key)
            return place;
    }
    return NULL;
}

bool listing_has(const struct listing *listing, struct router_bytes volume)
{
    return listing && next_place(listing, volume, &(size_t){0});
}

struct router_bytes listing_next(const struct listing *listing, struct router_bytes volume,
                                 size_t *position)
{
    for (const struct place *place; (place = next_place(listing, volume, position));) {
        if (place->node.size)
            return place->node;
    }
    return (struct router_bytes){0};
}

bool listing_has_it_on(const struct listing *listing, struct router_bytes volume,
                       struct router_bytes node)
{
    struct router_bytes holder;
    for (size_t position = 0; (holder = listing_next(listing, volume, &position)).size;) {
        if (cluster_ids_alike(holder, node))
            return true;
    }
    return false;
}

void listing_retire(struct audit *audit, struct listing *listing, const struct audit_sight *sight)
{
    bool is_kept = listing && sight->is_listing && audit->config.mode >= AUDIT_REPAIR_CLUSTER;
    base_release(audit->base, is_kept ? audit->listing : listing);
    if (is_kept)
        audit->listing = listing;
}
