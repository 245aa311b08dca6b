#include "proxy/store/state/disk.h"

#include "proxy/base/log.h"
#include "proxy/base/memory.h"

#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

/* A disk that takes longer is not waited for again, until it has been twice as quick. */
#define PATIENCE (100 * ROUTER_MILLISECOND)
#define LAST_PATIENCE (5 * ROUTER_SECOND)
enum {
    STACK_SIZE = 256 * 1024
};

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t has_work, has_result;
    TAILQ_HEAD(, disk_job) waiting, finished;
    bool is_awaited, is_ending;

    /* The loop's alone. */
    pthread_t thread;
    struct event *bell; /* NULL until there is a thread */
    size_t out;
    bool is_slow;
} disk = {.mutex = PTHREAD_MUTEX_INITIALIZER,
          .has_work = PTHREAD_COND_INITIALIZER,
          .has_result = PTHREAD_COND_INITIALIZER,
          .waiting = TAILQ_HEAD_INITIALIZER(disk.waiting),
          .finished = TAILQ_HEAD_INITIALIZER(disk.finished)};

static void *work(void *bell)
{
    pthread_mutex_lock(&disk.mutex);
    while (!disk.is_ending) {
        struct disk_job *job = TAILQ_FIRST(&disk.waiting);
        if (!job) {
            pthread_cond_wait(&disk.has_work, &disk.mutex);
            continue;
        }
        TAILQ_REMOVE(&disk.waiting, job, in_queue);
        pthread_mutex_unlock(&disk.mutex);
        job->run(job);
        pthread_mutex_lock(&disk.mutex);
        TAILQ_INSERT_TAIL(&disk.finished, job, in_queue);
        bool is_awaited = disk.is_awaited;
        pthread_mutex_unlock(&disk.mutex);
        if (is_awaited)
            pthread_cond_signal(&disk.has_result);
        else
            eventfd_write(event_get_fd(bell), 1);
        pthread_mutex_lock(&disk.mutex);
    }
    pthread_mutex_unlock(&disk.mutex);
    return NULL;
}

/* Returns false if no job has finished by `until`. */
static bool conclude_one(router_time until)
{
    struct timespec time = {until / ROUTER_SECOND, until % ROUTER_SECOND * 1000};
    pthread_mutex_lock(&disk.mutex);
    disk.is_awaited = until > 0;
    while (disk.is_awaited && TAILQ_EMPTY(&disk.finished))
        disk.is_awaited =
            pthread_cond_clockwait(&disk.has_result, &disk.mutex, CLOCK_MONOTONIC, &time) == 0;
    disk.is_awaited = false;
    struct disk_job *job = TAILQ_FIRST(&disk.finished);
    if (job)
        TAILQ_REMOVE(&disk.finished, job, in_queue);
    if (!TAILQ_EMPTY(&disk.finished)) /* those that were awaited have not rung */
        eventfd_write(event_get_fd(disk.bell), 1);
    pthread_mutex_unlock(&disk.mutex);
    loop_refresh_clock();
    if (!job)
        return false;
    disk.out--;
    disk.is_slow &= loop_now() - job->submitted > PATIENCE / 2;
    job->is_out = false;
    job->done(job);
    return true;
}

static void on_bell(evutil_socket_t fd, short events, void *unused)
{
    eventfd_t count;
    eventfd_read(fd, &count);
    for (size_t left = disk.out; left && conclude_one(0);)
        left--;
}

static void start(void)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    disk.bell = event_new(loop_base(), fd, EV_READ | EV_PERSIST, on_bell, NULL);
    /* Signals are for the loop, which must know at once that it has been stopped and continued. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    if (fd < 0 || pthread_create(&disk.thread, &attributes, work, disk.bell) != 0)
        memory_exhausted();
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    event_add(disk.bell, NULL);
}

void disk_submit(struct disk_job *job)
{
    if (!disk.bell)
        start();
    job->is_out = true;
    job->submitted = loop_now();
    disk.out++;
    pthread_mutex_lock(&disk.mutex);
    TAILQ_INSERT_TAIL(&disk.waiting, job, in_queue);
    pthread_mutex_unlock(&disk.mutex);
    pthread_cond_signal(&disk.has_work);
}

void disk_catch_up(void)
{
    if (!disk.out)
        return;
    loop_refresh_clock();
    for (router_time until = loop_now() + PATIENCE; disk.out && !disk.is_slow;)
        disk.is_slow = !conclude_one(until) || loop_now() > until;
}

void disk_finish(void)
{
    if (!disk.bell)
        return;
    loop_refresh_clock();
    while (disk.out) {
        if (conclude_one(loop_now() + LAST_PATIENCE))
            continue;
        log_last_words("csimux: the state directory does not answer; stopping without it\n");
        _exit(EXIT_FAILURE);
    }
    pthread_mutex_lock(&disk.mutex);
    disk.is_ending = true;
    pthread_mutex_unlock(&disk.mutex);
    pthread_cond_signal(&disk.has_work);
    pthread_join(disk.thread, NULL);
    disk.is_ending = false;
    int fd = event_get_fd(disk.bell);
    event_free(disk.bell);
    close(fd);
    disk.bell = NULL;
}
