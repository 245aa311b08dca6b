/* Keeps the `attachments` file a moment behind the router's leads. */
#ifndef PROXY_STORE_LEADS_SAVER_H
#define PROXY_STORE_LEADS_SAVER_H

#include "proxy/store/state/saved_file.h"

/* All zeroes saves nothing. */
struct leads_saver {
    struct saved_file file;
    const struct router *router;
    struct event *timer;
    uint64_t saved_changes;
    router_time gap;
};

/* First gives the router the leads that the file has. */
void leads_saver_start(struct leads_saver *saver, const char *directory, struct router *router);
void leads_saver_before_wait(struct leads_saver *saver);
void leads_saver_stop(
    struct leads_saver *saver); /* saves what is left, so before the router goes */

#endif
