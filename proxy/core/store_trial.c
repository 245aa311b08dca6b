#include "proxy/core/store_trial.h"

#include "proxy/base/log.h"
#include "proxy/base/random.h"
#include "proxy/store/state/ledger_record.h"

#define RETRY_INTERVAL (30 * ROUTER_SECOND)

static void on_due(evutil_socket_t fd, short events, void *orchestrator)
{
    orchestrator_read(orchestrator);
}

void store_trial_begin(struct store_trial *trial)
{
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

void store_trial_loaded(struct store_trial *trial, bool has_record)
{
    trial->has_passed = has_record;
    if (has_record)
        return;
    struct buffer text = {0};
    ledger_record_encode(&text, &(struct router_record){.epoch = random_id(), .sequence = 1});
    orchestrator_write(trial->orchestrator, buffer_bytes(&text));
    buffer_free(&text);
}

void store_trial_written(struct store_trial *trial)
{
    trial->has_passed = true;
}

void store_trial_failed(struct store_trial *trial, const char *reason)
{
    /* A server's words may differ each time. */
    log_line(*trial->problem ? LOG_DEBUG : LOG_WARN, "ledger not shared",
             LOG_TEXT("ledger", orchestrator_record_name(trial->orchestrator)),
             LOG_TEXT("reason", reason),
             LOG_TEXT("effect", "other fronts do not know this one's fences; if there are none, "
                                "pass --orchestrator off"));
    snprintf(trial->problem, sizeof trial->problem, "%s", reason);
    loop_set_timer(trial->retry, RETRY_INTERVAL);
}
