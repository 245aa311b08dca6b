#include "proxy/store/state/saved_file.h"

#include "proxy/base/log.h"
#include "proxy/base/memory.h"
#include "proxy/store/state/state_dir.h"

#include <errno.h>
#include <unistd.h>

#define RETRY_INTERVAL ROUTER_SECOND

static void replace(struct disk_job *job)
{
    struct saved_file *file = CONTAINER_OF(job, struct saved_file, job);
    int fd = state_dir_replace(file->directory, file->name, buffer_bytes(&file->text), false);
    file->error = fd >= 0 && close(fd) == 0 ? 0 : errno;
}

static void on_retry(evutil_socket_t fd, short events, void *file)
{
    saved_file_changed(file);
}

static void on_replaced(struct disk_job *job)
{
    struct saved_file *file = CONTAINER_OF(job, struct saved_file, job);
    buffer_free(&file->text);
    if (file->error) {
        struct buffer path = {0};
        buffer_format(&path, "%s/%s", file->directory, file->name);
        log_repeating(LOG_WARN, "state file not saved", LOG_TEXT("reason", strerror(file->error)),
                      LOG_TEXT("file", buffer_text(&path)));
        buffer_free(&path);
        file->retry = file->retry ? file->retry : loop_new_timer(on_retry, file);
        loop_set_timer(file->retry, RETRY_INTERVAL);
    } else if (file->is_behind) {
        saved_file_changed(file);
    }
}

void saved_file_changed(struct saved_file *file)
{
    file->is_behind = file->job.is_out;
    if (!file->directory || file->is_behind)
        return;
    file->encode(&file->text, file->subject);
    file->job = (struct disk_job){.run = replace, .done = on_replaced};
    disk_submit(&file->job);
}

void saved_file_close(struct saved_file *file)
{
    disk_finish();
    if (file->retry)
        event_free(file->retry);
}
