#include "proxy/store/audit/leads_saver.h"

#include "proxy/store/state/leads_file.h"

#define SHORTEST_GAP (50 * ROUTER_MILLISECOND)
#define RETRY_GAP ROUTER_SECOND
enum {
    GAP_FACTOR = 100 /* saving takes at most a hundredth of the time */
};

static bool has_unsaved_leads(const struct leads_saver *saver)
{
    return saver->timer && router_stats(saver->router)->lead_changes != saver->saved_changes;
}

static void save_leads(evutil_socket_t fd, short events, void *context)
{
    struct leads_saver *saver = context;
    loop_refresh_clock();
    router_time began = loop_now();
    bool saved = leads_file_save(saver->directory, saver->router);
    loop_refresh_clock();
    saver->gap = saved ? GAP_FACTOR * (loop_now() - began) : RETRY_GAP;
    if (saved)
        saver->saved_changes = router_stats(saver->router)->lead_changes;
}

void leads_saver_start(struct leads_saver *saver, const char *directory, struct router *router)
{
    leads_file_load(directory, router);
    *saver = (struct leads_saver){.directory = directory,
                                  .router = router,
                                  .timer = loop_new_timer(save_leads, saver),
                                  .saved_changes = router_stats(router)->lead_changes};
}

void leads_saver_before_wait(struct leads_saver *saver)
{
    if (has_unsaved_leads(saver) && !evtimer_pending(saver->timer, NULL))
        loop_set_timer(saver->timer, SHORTEST_GAP + saver->gap);
}

void leads_saver_stop(struct leads_saver *saver)
{
    if (has_unsaved_leads(saver))
        save_leads(-1, 0, saver);
    if (saver->timer)
        event_free(saver->timer);
}
