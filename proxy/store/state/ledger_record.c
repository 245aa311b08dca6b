#include "proxy/store/state/ledger_record.h"

#include "proxy/base/memory.h"
#include "proxy/store/state/ledger_v1.h"
#include "proxy/wire/exact_json.h"

#define MAX_SEQUENCE (UINT64_C(1) << 53)
enum {
    MAX_TEXT = 1 << 20 /* twice what is ever written */
};

static const enum router_kind FORGOTTEN[] = {ROUTER_PUBLISH, ROUTER_UNPUBLISH, ROUTER_CREATE};

bool ledger_record_encode(struct buffer *out, const struct router_record *record)
{
    json_t *json = ledger_heading(), *forgotten = json_array();
    for (size_t i = 0; i < COUNT_OF(FORGOTTEN); i++)
        json_array_append_new(forgotten, json_integer((json_int_t)record->forgotten[FORGOTTEN[i]]));
    json_object_update_new(
        json, json_pack("{so sI so so so}", "epoch", exact_from_u64(record->epoch), "sequence",
                        (json_int_t)record->sequence, "active", exact_from_u64(record->active),
                        "audits", exact_from_u64(record->audits), "forgotten", forgotten));
    if (record->follows_loss)
        json_object_set_new(json, "follows_loss", json_true());
    size_t count = ledger_put_items(json, record->items, record->item_count, record->sequence,
                                    &(struct ledger_routes){0});
    ledger_put_ids(json, record->ids, record->id_count);
    json_write(out, json);
    return count == record->item_count;
}

static bool read_heading(struct router_record *record, const json_t *json)
{
    exact_to_u64(json_object_get(json, "audits"), &record->audits); /* format 1 may have none */
    record->follows_loss = json_is_true(json_object_get(json, "follows_loss"));
    bool readable =
        exact_to_u64(json_object_get(json, "epoch"), &record->epoch) && record->epoch &&
        exact_to_count(json_object_get(json, "sequence"), MAX_SEQUENCE, &record->sequence) &&
        exact_to_u64(json_object_get(json, "active"), &record->active);
    for (size_t i = 0; readable && i < COUNT_OF(FORGOTTEN); i++)
        readable = exact_to_count(json_array_get(json_object_get(json, "forgotten"), i),
                                  record->sequence, &record->forgotten[FORGOTTEN[i]]);
    return readable;
}

const char *ledger_record_decode(struct ledger_part *decoded, bytes text)
{
    *decoded = (struct ledger_part){0};
    struct router_record *record = &decoded->record;
    json_t *json = text.size <= MAX_TEXT ? json_read(text) : NULL;
    const char *problem = ledger_check_heading(json, &record->is_older);
    if (!problem && !(read_heading(record, json) &&
                      (record->is_older ? ledger_v1_read_record : ledger_part_read)(decoded, json)))
        problem = LEDGER_DAMAGED;
    json_decref(json);
    return problem;
}
