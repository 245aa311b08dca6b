/* What differs between orchestrators: where the API is, what to ask it, and what its answers mean.
 * Only `configure` does any I/O. */
#ifndef PROXY_STORE_DIALECT_H
#define PROXY_STORE_DIALECT_H

#include "proxy/store/orchestrator/api.h"
#include "proxy/store/orchestrator/place.h"

/* The item of a variable, or key of a ConfigMap, that holds the record. */
#define RECORD_KEY "csimux-ledger"

/* Each part has been checked, and is safe in a URL. */
struct record_address {
    char namespace[129], region[129]; /* the region is Nomad's, and may be empty */
    char name[254];                   /* empty until it is known */
};

enum record_outcome {
    RECORD_FAILED, /* with a reason */
    RECORD_ABSENT,
    RECORD_HELD, /* the answer's JSON is the object as it now stands */
    RECORD_CONFLICT,
};

/* An `object` is the variable or ConfigMap as last held, or NULL if there was none. */
struct dialect {
    enum orchestrator_kind kind;
    bool (*configure)(const struct orchestrator_settings *settings, struct api_settings *api,
                      struct record_address *address, struct buffer *error);
    /* Two plugins never get the same name. */
    void (*add_default_name)(struct buffer *out, bytes plugin);
    const char *history_suffix; /* to the record's name */
    bool shows_namespace;       /* in the record's name, as --ledger takes it */

    struct api_request (*read)(const struct record_address *address);
    enum record_outcome (*judge_read)(const struct record_address *address,
                                      const struct api_answer *answer, struct buffer *reason);
    bytes (*record_in)(const json_t *object); /* `data` is NULL if it has none */

    struct api_request (*write)(const struct record_address *address, const json_t *object,
                                bytes record);
    enum record_outcome (*judge_write)(const struct record_address *address, const json_t *object,
                                       const struct api_answer *answer, struct buffer *reason);

    struct api_request (*ask_place)(const struct record_address *address,
                                    const struct place *place);
    enum router_place (*judge_place)(const struct place *place, const struct api_answer *answer,
                                     struct buffer *problem);

    /* Where a place that is present may have gone with its node; else NULL. The first gives that
     * node's id from the answer about the place, or nothing if there is no cause to ask. */
    bytes (*node_in_doubt)(const struct api_answer *answer);
    struct api_request (*ask_node)(const struct record_address *address, bytes node);
    bool (*node_is_gone)(const struct api_answer *answer, struct buffer *problem);
    /* A list of objects, each with an "ID"; NULL where there is no cheap way to ask. */
    struct api_request (*ask_lost_nodes)(const struct record_address *address);
};

#endif
