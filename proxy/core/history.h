/* What has happened to each volume, through any front: in the store beside the ledger, or else in
 * the state directory. Only trouble goes in, so an ordinary call costs no write. */
#ifndef PROXY_CORE_HISTORY_H
#define PROXY_CORE_HISTORY_H

#include "proxy/store/audit/auditor.h"
#include "proxy/store/state/saved_file.h"

/* Its owner sets the first group. */
struct history {
    const struct auditor *auditor; /* for names, and for the store once the ledger is there */
    const char *host;
    void (*was_read)(void *context); /* or could not be */
    void *context;

    json_t *known;   /* as last read, with all that has been noted since */
    json_t *news;    /* that no write has taken */
    json_t *writing; /* news that the write under way has */
    bool has_news, has_orphans, is_busy, wants_read, is_flushing;
    uint64_t others_audits;
    unsigned rereads;
    router_time write_at;
    struct event *timer;
    struct saved_file file;
    char problem[ROUTER_REASON_SIZE]; /* empty while it is kept */
};

void history_start(struct history *history, const char *directory); /* which may be NULL */
void history_share(struct history *history);
void history_stop(struct history *history); /* after the store has closed */
void history_before_wait(struct history *history);
/* Whether `was_read` is to come, with what other fronts have written until now. */
bool history_refresh(struct history *history);
/* In a drain. Returns whether there is a write to wait for. */
bool history_flush(struct history *history);

/* `kind` is a word of routing/repair/README.md. The text is csimux's own, since a driver's may hold
 * a secret. `node` may be empty. */
void history_note(struct history *history, const char *kind, bytes volume, bytes node,
                  const char *format, ...) PRINTF_LIKE(5);
void history_note_audit(struct history *history, json_t *audit); /* takes it */
/* A volume that was made for a caller that had gone. The second is false if it is no orphan. */
void history_note_orphan(struct history *history, bytes volume, bytes name);
bool history_clear_orphan(struct history *history, bytes volume);

/* These borrow from `known`, whose form is in proxy/store/state/history_record.h. */
const json_t *history_of(const struct history *history, bytes volume); /* or NULL */
/* The event of an attach or detach that has failed lately, with no success since; or NULL. */
const json_t *history_open_fault(const struct history *history, bytes volume);
void history_each_orphan(const struct history *history,
                         void (*visit)(void *, bytes volume, const json_t *orphan), void *context);
/* If the word is a volume's name, in the last audit or here, it becomes that one's id. */
void history_resolve_name(const struct history *history, struct buffer *word);

#endif
