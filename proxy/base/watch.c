#include "proxy/base/watch.h"

#include "proxy/base/loop.h"
#include "proxy/base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define POLL_INTERVAL (250 * ROUTER_MILLISECOND)
/* A change is read once it has held still this long, so as not to catch a file half written. */
#define SETTLE_TIME (50 * ROUTER_MILLISECOND)
#define RETRY_INTERVAL (5 * ROUTER_SECOND)

struct signature {
    int64_t of_file[MAX_WATCHED_FILES][5];
};

struct watch {
    const char *paths[MAX_WATCHED_FILES];
    size_t count;
    watch_reload *reload;
    void *context;
    struct event *timer;
    struct signature loaded, last_seen;
    router_time retry_at;
};

static struct signature take_signature(const struct watch *watch)
{
    struct signature signature = {0};
    for (size_t i = 0; i < watch->count; i++) {
        struct stat status;
        if (stat(watch->paths[i], &status) != 0)
            continue;
        const int64_t fields[] = {(int64_t)status.st_dev, (int64_t)status.st_ino, status.st_size,
                                  status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
        memcpy(signature.of_file[i], fields, sizeof fields);
    }
    return signature;
}

static bool same(const struct signature *a, const struct signature *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static void reload(struct watch *watch, bool retry)
{
    watch->loaded = watch->last_seen;
    watch->retry_at =
        watch->reload(watch->context, retry) ? ROUTER_NEVER : loop_now() + RETRY_INTERVAL;
}

static void on_poll(evutil_socket_t fd, short events, void *argument)
{
    struct watch *watch = argument;
    struct signature now = take_signature(watch);
    bool settled = same(&now, &watch->last_seen), changed = !same(&now, &watch->loaded);
    watch->last_seen = now;
    if (settled && (changed || loop_now() >= watch->retry_at))
        reload(watch, !changed);
    loop_set_timer(watch->timer, settled ? POLL_INTERVAL : SETTLE_TIME);
}

struct watch *watch_new(const char *const *paths, size_t count, watch_reload *on_change,
                        void *context)
{
    struct watch *watch = memory_allocate(sizeof *watch);
    *watch = (struct watch){
        .count = count, .reload = on_change, .context = context, .retry_at = ROUTER_NEVER};
    memcpy(watch->paths, paths, count * sizeof *paths);
    watch->loaded = watch->last_seen = take_signature(watch);
    watch->timer = loop_new_timer(on_poll, watch);
    loop_set_timer(watch->timer, POLL_INTERVAL);
    return watch;
}

void watch_reload_now(struct watch *watch)
{
    if (!watch)
        return;
    watch->last_seen = take_signature(watch);
    reload(watch, false);
}

void watch_free(struct watch *watch)
{
    if (watch)
        event_free(watch->timer);
    free(watch);
}
