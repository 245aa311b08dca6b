#include "proxy/store/audit/leads_saver.h"

#include "proxy/store/state/leads_file.h"

#define SHORTEST_GAP (50 * ROUTER_MILLISECOND)
enum {
    GAP_FACTOR = 100 /* saving takes at most a hundredth of the loop's time */
};

static void encode(struct buffer *out, const void *router)
{
    leads_file_encode(out, router);
}

static bool has_unsaved_leads(const struct leads_saver *saver)
{
    return saver->timer && router_stats(saver->router)->lead_changes != saver->saved_changes;
}

static void save_leads(evutil_socket_t fd, short events, void *context)
{
    struct leads_saver *saver = context;
    loop_refresh_clock();
    router_time began = loop_now();
    saved_file_changed(&saver->file);
    loop_refresh_clock();
    saver->gap = GAP_FACTOR * (loop_now() - began);
    saver->saved_changes = router_stats(saver->router)->lead_changes;
}

void leads_saver_start(struct leads_saver *saver, const char *directory, struct router *router)
{
    leads_file_load(directory, router);
    *saver = (struct leads_saver){.file = {directory, LEADS_FILE, encode, .subject = router},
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
    saved_file_close(&saver->file);
    if (saver->timer)
        event_free(saver->timer);
}
