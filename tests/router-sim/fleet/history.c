/* What became of each entry, seen from outside the routers. */
#include "tests/router-sim/fleet/csimux.h"

struct history *history_of(struct router_id id)
{
    struct history *history = fleet.histories;
    while (history && !same_id(history->id, id))
        history = history->next;
    if (history)
        return history;
    history = fleet_allocate(sizeof *history);
    *history = (struct history){
        .next = fleet.histories,
        .id = id,
        .committed = ROUTER_NEVER,
        .struck = ROUTER_NEVER,
        .deleted = ROUTER_NEVER,
        .expired = ROUTER_NEVER,
    };
    return fleet.histories = history;
}

const struct router_item *record_find(const struct router_record *record, struct router_id id)
{
    FOREACH_ENTRY (entry, record) {
        if (same_id(id_of(entry), id))
            return entry;
    }
    return NULL;
}

static bool is_alone(const struct router_record *record, const struct router_item *entry)
{
    FOREACH_ENTRY (other, record) {
        if (other != entry && other->key.volume == entry->key.volume)
            return false;
    }
    return true;
}

void history_note_commit(const struct csimux *writer, const struct router_record *record,
                         router_time began)
{
    trace_detail("the store takes write %llu from %s", (unsigned long long)record->sequence,
                 name_of(writer->process));
    FOREACH_ENTRY (entry, record) {
        struct history *history = history_of(id_of(entry));
        const struct router_item *before = record_find(fleet.store.record, history->id);
        trace_detail("    " ID_FORMAT " %s %.*s %.*s on %s%s", ID_ARGS(history->id),
                     KIND_WORDS[entry->key.kind], NAME_ARGS(name_with_digest(entry->key.volume)),
                     NAME_ARGS(name_with_digest(entry->key.node)), entry->route->replica,
                     entry->in_doubt ? ", in doubt" : "");
        if (history->committed == ROUTER_NEVER) {
            history->renewed = history->committed = sim.now;
            history->write_began = began;
            history->key = entry->key;
            history->alone = is_alone(record, entry);
        }
        if (before && before->route->renewals != entry->route->renewals && !entry->in_doubt)
            history->renewed = sim.now;
        if (!before && history->deleted != ROUTER_NEVER)
            history->put_back = sim.now;
    }
    FOREACH_ENTRY (entry, fleet.store.record) {
        if (record_find(record, id_of(entry)))
            continue;
        struct history *history = history_of(id_of(entry));
        history->struck = sim.now;
        history->struck_by = writer;
    }
}

void history_note_deletion(void)
{
    fleet.store.deleted = sim.now;
    FOREACH_ENTRY (entry, fleet.store.record) {
        struct history *history = history_of(id_of(entry));
        struct history *earlier = fleet_allocate(sizeof *earlier);
        *earlier = *history;
        history->earlier = earlier;
        history->deleted = sim.now;
        history->put_back = ROUTER_NEVER;
    }
}
