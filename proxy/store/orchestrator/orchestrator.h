/* What csimux needs of Nomad or Kubernetes: records changed by compare-and-swap, and word of
 * whether a pod or an allocation has ended. */
#ifndef PROXY_STORE_ORCHESTRATOR_H
#define PROXY_STORE_ORCHESTRATOR_H

#include "proxy/base/json.h"
#include "proxy/config/orchestrator_settings.h"
#include "proxy/net/endpoint.h"

/* The record's bounds. */
struct orchestrator_room {
    size_t rows; /* open ones, before they are short */
    size_t size;
};
struct orchestrator_room orchestrator_room(enum orchestrator_kind kind);

struct orchestrator;
struct survey_subject;

/* None comes before the request returns, or after `orchestrator_close`. Each may make the next. */
struct orchestrator_events {
    /* A read or a write ends in exactly one of these four, within a few seconds. */
    void (*loaded)(void *context, const bytes *record); /* NULL: there is none */
    void (*saved)(void *context);
    void (*conflict)(
        void *context); /* it was changed, made or deleted since; nothing was written */
    /* A write may still take effect. `reason` is printable, and holds no token. */
    void (*failed)(void *context, const char *reason);
    /* One for each question. `problem` is the error, if one kept it from knowing more. */
    void (*place)(void *context, const char *place, enum router_place answer, const char *problem);
};

/* Returns NULL, with one line in `error`, if the settings cannot work. With auto, reads fail with
 * that line until they do. It borrows both, and makes no connection yet. */
struct orchestrator *orchestrator_open(const struct orchestrator_settings *settings,
                                       const struct endpoint *dns_server,
                                       const struct orchestrator_events *events, void *context,
                                       struct buffer *error);
void orchestrator_close(struct orchestrator *orchestrator); /* takes NULL */

/* The record's name; NULL until `orchestrator_name_after` unless the settings give one. */
const char *orchestrator_record_name(const struct orchestrator *orchestrator);
void orchestrator_name_after(struct orchestrator *orchestrator, bytes plugin);

/* One at a time, once the record has a name. A read is consistent: it sees every write that has
 * succeeded. A write replaces, or makes, exactly what was last loaded or saved. It copies `record`,
 * which is printable ASCII. */
void orchestrator_read(struct orchestrator *orchestrator);
void orchestrator_write(struct orchestrator *orchestrator, bytes record);

/* Whether the last of those failed for want of settings or permission, which no retry mends. */
bool orchestrator_is_kept_out(const struct orchestrator *orchestrator);

/* The history's record, which is named after that one, and never holds it up. It too has one read
 * or write at a time. Only the first four events come. */
void orchestrator_keep_history(struct orchestrator *orchestrator,
                               const struct orchestrator_events *events, void *context);
void orchestrator_read_history(struct orchestrator *orchestrator);
void orchestrator_write_history(struct orchestrator *orchestrator, bytes record);

/* `answered` gets a list of objects with an "ID", or NULL. False, and no answer, on Kubernetes. */
bool orchestrator_ask_lost_nodes(struct orchestrator *orchestrator,
                                 void (*answered)(void *context, const json_t *nodes),
                                 void *context);

/* `place` is from some csimux's `place_of_this_process`. Questions never hold up the record. */
void orchestrator_ask_place(struct orchestrator *orchestrator, const char *place);

/* What inventory.h is made from. The last is NULL on Nomad. */
struct survey *orchestrator_new_survey(const struct orchestrator *orchestrator,
                                       struct survey_subject subject);
struct surveyor *orchestrator_surveyor(struct orchestrator *orchestrator);
struct kubernetes_events *orchestrator_kubernetes_events(struct orchestrator *orchestrator);

#endif
