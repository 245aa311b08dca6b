#include "tests/fuzz/stage.h"

#include "proxy/core/auditor.h"
#include "proxy/core/dispatch.h"
#include "proxy/report/metrics.h"
#include "proxy/report/status_json.h"
#include "proxy/report/status_page.h"
#include "proxy/report/status_text.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_MOVES = 60,
    MAX_ROUNDS = 2000, /* of bytes going to and fro while no time passes */
    MAX_STEPS = 600    /* enough for every call to time out, one after another */
};
#define STEP (500 * ROUTER_MILLISECOND)

enum setting {
    SPREAD = 1,
    TIGHT_LIMITS = 2,
    COLD_START = 4, /* the moves begin before any replica has answered */
    ENDS_ABRUPTLY = 8,
    ENDS_IN_DRAIN = 16,
    ONE_CONNECTION = 32,
};

static struct options options;
static router_time now;
static bool draining;
struct core *stage_core;
struct peer wild_client = {.fd = -1};

/* Replaces libc's for csimux and libevent. libFuzzer keeps time by the real-time clock. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (!now || (clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_COARSE))
        return (int)syscall(SYS_clock_gettime, clock, time);
    *time = (struct timespec){now / ROUTER_SECOND, now % ROUTER_SECOND * 1000};
    return 0;
}

static void settle(void)
{
    /* csimux may take a pass or two over input before it writes anything. */
    for (int rounds = 0, quiet = 0; quiet < 2; rounds++) {
        assert(rounds < MAX_ROUNDS);
        loop_pass(false);
        bool moved = replicas_exchange();
        moved |= peer_exchange(&strict.peer);
        moved |= peer_exchange(&wild_client);
        moved |= visitor_listen();
        quiet = moved ? 0 : quiet + 1;
    }
    assert(strict.peer.fd >= 0 || (draining && !strict.waiting));
}

static void pass_time(size_t steps)
{
    while (steps--) {
        now += STEP;
        settle();
    }
}

static void make_call(bytes *input)
{
    static const char *const timeouts[] = {NULL, "30S", "1200m", "1n"};
    uint8_t request = take_byte(input);
    strict_call(request, TAKE_ONE_OF(input, timeouts));
}

static void cancel_call(bytes *input)
{
    strict_cancel(take_byte(input));
}

static void answer_calls(bytes *input)
{
    size_t first = take_byte(input), count = 1 + take_byte(input) % 4;
    while (count-- && replicas.held_count)
        replicas_answer(first % replicas.held_count);
}

static void wait_a_while(bytes *input)
{
    pass_time(1 + take_byte(input) % 8);
}

static void read_status(bytes *input)
{
    struct buffer out = {0};
    json_write(&out, status_json(stage_core, false));
    json_t *status = parse_json(buffer_bytes(&out));
    out.size = 0;
    status_text_write(&out, status, false, false);
    status_page_write(&out, status);
    json_decref(status);
    metrics_write(&out, stage_core, true);
    for (size_t i = 0; i < out.size; i++)
        out.data[i] = out.data[i] == '\n' ? ' ' : out.data[i];
    assert(is_readable(buffer_bytes(&out)));
    buffer_free(&out);
}

static void start(unsigned settings)
{
    replicas_start();
    char *argv[] = {"csimux",
                    "--listen=unused",
                    "--state-dir=off",
                    "--orchestrator=off",
                    "--backend",
                    (char *)replica_path(0),
                    "--backend",
                    (char *)replica_path(1),
                    "--probe-interval=500ms",
                    "--probe-timeout=1s",
                    "--hold-timeout=2s",
                    "--call-timeout=4s",
                    "--fence-timeout=6s",
                    "--settle-time=2s",
                    "--failback-after=1s",
                    "--request-timeout=3s",
                    settings & SPREAD ? "--policy=spread" : "--policy=active",
                    settings & TIGHT_LIMITS ? "--max-calls=4" : NULL,
                    "--max-buffered=12KiB",
                    "--max-request-size=1KiB",
                    NULL};
    struct buffer error = {0};
    now = 1000 * ROUTER_SECOND;
    assert(options_parse(&options, 1, argv, &error) && loop_start());
    loop_refresh_clock();
    log_start(LOG_DEBUG, LOG_AS_TEXT);
    stage_core = dispatch_start(&options, settings & ONE_CONNECTION ? 1 : 2, 1);
    assert(home_start(&stage_core->home, stage_core->router, &error));
    assert(auditor_start(stage_core, &error));
    assert(discovery_start(&stage_core->discovery, &options, &stage_core->replicas, &error));
    strict_start();
    if (settings & COLD_START)
        return;
    settle();
    strict_call(CSI_PLUGIN_INFO, NULL); /* which fixes the plugin's name */
    settle();
    assert(strict.succeeded == 1);
}

static void finish_calls(void)
{
    const struct router_stats *stats = router_stats(stage_core->router);
    for (size_t steps = 0; strict.waiting || stats->calls || stats->fences;) {
        assert(steps++ < MAX_STEPS);
        if (replicas.held_count) {
            answer_calls(&(bytes){(uint8_t[]){0, 3}, 2});
            settle();
        } else {
            pass_time(1);
        }
    }
}

/* Whatever went before, csimux serves again once its peers behave. */
static void check_recovery(unsigned settings, bool replica_is_wild)
{
    peer_close(&wild_client);
    settle();
    finish_calls();
    if (!replica_is_wild) {
        /* A detach that is given up fences, but no client can put another's call in doubt. */
        const struct router_stats *stats = router_stats(stage_core->router);
        assert(replicas.connections_made == REPLICAS && !stats->replays);
        for (int steps = 0; stats->fences; steps++) {
            assert(steps < MAX_ROUNDS);
            pass_time(1);
        }
    } else if (settings & COLD_START) {
        return; /* the name being served may be one that the input made up */
    } else {
        replicas_hang_up();
        pass_time(4);
    }
    size_t before = strict.succeeded;
    strict_call(CSI_PUBLISH, NULL);
    settle();
    finish_calls();
    assert(strict.succeeded == before + 1);
}

static void drain(void)
{
    settle();
    draining = true;
    clients_drain(&stage_core->clients);
    settle();
    finish_calls();
    pass_time(3);
    assert(strict.peer.fd < 0);
    draining = false;
}

static void stop(void)
{
    visitor_stop();
    dispatch_shut_down(stage_core);
    loop_pass(false);
    log_stop();
    dispatch_stop(stage_core);
    loop_stop();
    options_free(&options);
    peer_close(&wild_client);
    peer_close(&strict.peer);
    replicas_hang_up();
    assert(budget_used() == 0);
}

void stage_play(bytes input, stage_move *const *moves, size_t count, bool replica_is_wild)
{
    static stage_move *const own[] = {make_call, cancel_call, answer_calls, wait_a_while,
                                      read_status};
    unsigned settings = take_byte(&input);
    start(settings);
    for (int i = 0; i < MAX_MOVES && input.size; i++) {
        /* With its top bit set, a move reaches csimux in the same pass as the next. */
        uint8_t byte = take_byte(&input);
        size_t move = byte % 128 % (COUNT_OF(own) + count);
        (move < COUNT_OF(own) ? own[move] : moves[move - COUNT_OF(own)])(&input);
        if (byte < 128)
            settle();
    }
    if (settings & ENDS_IN_DRAIN)
        drain();
    else if (!(settings & ENDS_ABRUPTLY))
        check_recovery(settings, replica_is_wild);
    stop();
}
