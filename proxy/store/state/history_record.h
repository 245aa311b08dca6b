/* What has happened to volumes, as it is stored. It is JSON, and is held as such:
 *
 *   {"format": "csimux-history", "version": 1, "audit": AUDIT, "volumes": {ID: VOLUME, ...}}
 *   VOLUME: {"name", "claim_name", "events": [EVENT, ...], "orphan": {"name", "time"}}
 *   EVENT:  {"time", "kind", "node", "text", "count", "front_host"}
 *
 * An ID is percent-encoded, and a time is in seconds since 1970. Volumes and events come oldest
 * first. AUDIT is the fleet's last, as /status has it. News has the same form, and there an
 * "orphan" of false takes one back. */
#ifndef STORE_HISTORY_RECORD_H
#define STORE_HISTORY_RECORD_H

#include "proxy/base/json.h"

enum {
    HISTORY_MAX_VOLUMES = 2000,
    HISTORY_MAX_EVENTS = 16,   /* of each */
    HISTORY_MAX_ORPHANS = 100, /* that outlast other volumes */
    HISTORY_MAX_SIZE = 128 * 1024,
};

json_t *history_record_new(void);
/* NULL if it is of a later version. One that is damaged reads as empty. */
json_t *history_record_decode(bytes text);
/* Drops the oldest volumes that do not fit, from the record too. */
void history_record_encode(struct buffer *out, json_t *record, size_t room);

json_t *history_record_find(const json_t *record, bytes volume); /* or NULL */
/* The volume's entry, which is made if need be, and becomes the newest. */
json_t *history_record_touch(json_t *record, bytes volume);
/* Takes the event. One like an earlier one takes its place, and adds up their counts. */
void history_entry_add(json_t *entry, json_t *event);
void history_entry_merge(json_t *entry, const json_t *news); /* which may be NULL */
void history_record_merge(json_t *record, const json_t *news);

#endif
