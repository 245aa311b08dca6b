#include "proxy/core/store_trial.h"

#include "proxy/base/log.h"
#include "proxy/base/random.h"
#include "proxy/store/state/ledger_record.h"

#define RETRY_INTERVAL (30 * ROUTER_SECOND)
/* A store that is only busy or out of reach may have other fronts' fences. */
#define PATIENCE (30 * ROUTER_SECOND)
#define QUICK_RETRY ROUTER_SECOND

static void on_due(evutil_socket_t fd, short events, void *orchestrator)
{
    orchestrator_read(orchestrator);
}

void store_trial_begin(struct store_trial *trial)
{
    trial->began = loop_now();
    trial->retry = loop_new_timer(on_due, trial->orchestrator);
    orchestrator_read(trial->orchestrator);
}

void store_trial_hurry(struct store_trial *trial)
{
    if (trial->retry && evtimer_pending(trial->retry, NULL))
        loop_set_timer(trial->retry, 0);
}

bool store_trial_is_asking(const struct store_trial *trial)
{
    return trial->retry && !trial->has_passed && !evtimer_pending(trial->retry, NULL);
}

void store_trial_stop(struct store_trial *trial)
{
    if (trial->retry)
        event_free(trial->retry);
    trial->retry = NULL;
}

/* Some roles may read and create, but not update. To write back what was read changes nothing. */
void store_trial_loaded(struct store_trial *trial, const bytes *record)
{
    trial->is_updating = record && record->size;
    if (trial->is_updating) {
        orchestrator_write(trial->orchestrator, *record);
        return;
    }
    struct buffer text = {0};
    ledger_record_encode(&text, &(struct router_record){.epoch = random_id(), .sequence = 1});
    orchestrator_write(trial->orchestrator, buffer_bytes(&text));
    buffer_free(&text);
}

void store_trial_written(struct store_trial *trial)
{
    trial->has_passed = trial->is_updating;
    if (!trial->has_passed)
        loop_set_timer(trial->retry, trial->has_made_one ? QUICK_RETRY : 0);
    trial->has_made_one = true;
}

void store_trial_failed(struct store_trial *trial, const char *reason)
{
    bool is_kept_out = orchestrator_is_kept_out(trial->orchestrator);
    loop_set_timer(trial->retry, is_kept_out ? RETRY_INTERVAL : QUICK_RETRY);
    if (!is_kept_out && loop_now() < trial->began + PATIENCE && !*trial->problem)
        return;
    /* A server's words may differ each time. */
    log_line(*trial->problem ? LOG_DEBUG : LOG_WARN, "ledger not shared",
             LOG_TEXT("ledger", orchestrator_record_name(trial->orchestrator)),
             LOG_TEXT("reason", reason),
             LOG_TEXT("effect", "other fronts do not know this one's fences; if there are none, "
                                "pass --orchestrator off"));
    snprintf(trial->problem, sizeof trial->problem, "%s", reason);
}
