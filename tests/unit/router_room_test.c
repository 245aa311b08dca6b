/* The shared record when it is large, at Nomad's bounds and with ids as long as Azure's. The rig
 * holds each write to the size that the store takes. */
#include "tests/unit/router_ledger_rig.h"

#include <stdio.h>

enum {
    ROWS = 1500,
    MANY = 4000,
};

static const char *long_id(const char *kind, int number)
{
    static char ids[2][MANY][224];
    char *id = ids[*kind == 'n'][number];
    snprintf(id, sizeof ids[0][0], "/subscriptions/%0150d/%s-%d", 0, kind, number);
    return id;
}

static int call(enum router_kind kind, int volume, int node)
{
    return rig_call(kind, long_id("volume", volume), long_id("node", node));
}

static void start(const char *replicas)
{
    rig.watching = 0;
    store_start_rig(replicas);
}

static void fill(int count, int nodes)
{
    for (int i = 0; i < count; i++)
        call(ROUTER_UNPUBLISH, i, i % nodes);
    rig_pass(100);
}

RIG_CASE(a_full_record_has_room_for_every_replay)
{
    start("ab");
    fill(ROWS, 100);
    assert_int_equal(store_count(ROUTER_RUN), ROWS);
    rig_freeze('a');
    rig_pass(100);
    assert_int_equal(store_count(ROUTER_RUN), 2 * ROWS);
    int other = call(ROUTER_PUBLISH, ROWS, 100);
    rig_pass(100);
    for (int each = 1; each <= other; each++)
        rig_answer(each, 'b', ROUTER_OK);
    assert_int_equal(router_stats(rig.router)->fences, ROWS);
}

RIG_CASE(dead_nodes_cannot_take_the_last_rows)
{
    start("a");
    fill(3000, 60);
    assert_int_equal(store_count(ROUTER_RUN), ROWS);
    assert_true(router_store_view(rig.router, rig.now).is_full);
    for (int node = 100; node < 400; node++) {
        int healthy = call(ROUTER_PUBLISH, 3000 + node, node);
        rig_pass(10);
        rig_answer(healthy, 'a', ROUTER_OK);
    }
    assert_int_equal(router_stats(rig.router)->held, 3000 - ROWS);
}

RIG_CASE(a_call_waits_for_room_and_goes_once_another_front_makes_some)
{
    rig.config.record_rows = 5;
    store_start_rig("a");
    for (int i = 0; i < 5; i++)
        other_enters(ROUTER_PUBLISH, long_id("volume", i), "n");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(1000);
    rig_expect("");
    other_strikes((struct router_id){OTHER_LIFE, 1});
    rig_pass(300);
    rig_expect("send 1 to a");
}

RIG_CASE(a_detach_that_keeps_timing_out_keeps_to_two_runs)
{
    rig.config.demote_after = 0;
    start("a");
    for (int retry = 0; retry < 10; retry++) {
        call(ROUTER_UNPUBLISH, 0, 0);
        rig_pass(122000);
        assert_in_range(store_count(ROUTER_RUN), 1, 2);
    }
}

static void expect_the_five_suspects(void)
{
    for (int i = 0; i < 5; i++)
        assert_true(store_has_id(long_id("volume", MANY - 1 - i)) &&
                    store_has_id(long_id("node", MANY - 1 - i)));
}

static void fail_a_burst_beside_five_suspects(int code)
{
    rig.config.demote_after = 0;
    start("a");
    for (int i = 0; i < 5; i++)
        other_suspects(long_id("volume", MANY - 1 - i), long_id("node", MANY - 1 - i));
    fill(ROWS + 100, 1000);
    assert_int_equal(store_count(ROUTER_SUSPECT), 5);
    expect_the_five_suspects();
    for (int each = 1; each <= ROWS + 100; each++)
        rig_answer(each, 'a', code);
    rig_pass(100);
    expect_the_five_suspects();
}

RIG_CASE(another_fronts_suspects_outlast_a_burst_of_calls_and_of_failures)
{
    fail_a_burst_beside_five_suspects(ROUTER_FAILED_PRECONDITION);
    assert_int_equal(store_count(ROUTER_SUSPECT), ROUTER_MAX_SUSPECTS);
}

RIG_CASE(and_of_failures_that_keep_their_rows_until_they_settle)
{
    fail_a_burst_beside_five_suspects(ROUTER_INTERNAL);
    assert_int_equal(store_count(ROUTER_RUN), ROWS + 100);
    rig_pass(121000);
    assert_int_equal(store_count(ROUTER_RUN), 0);
    expect_the_five_suspects();
}

RIG_CASE(twenty_five_calls_a_second_keep_the_record_small)
{
    start("a");
    for (int i = 0; i < 500; i++) {
        int latest = call(ROUTER_PUBLISH, i, i % 50);
        rig_pass(40);
        if (latest > 25)
            rig_answer(latest - 25, 'a', ROUTER_OK);
        assert_in_range(store_size(), 1, 4096);
    }
}

RIG_CASE(rows_in_doubt_have_their_ids_kept_first)
{
    start("a");
    fill(200, 200);
    rig.watching = RIG_CALLS;
    assert_false(store_has_id(long_id("volume", 199)));
    rig_break(200, 'a');
    rig_pass(10);
    assert_true(store_has_id(long_id("volume", 199)));
    rig_expect("fence set on a; send 200 to a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_full_record_has_room_for_every_replay),
        RIG_TEST(dead_nodes_cannot_take_the_last_rows),
        RIG_TEST(a_call_waits_for_room_and_goes_once_another_front_makes_some),
        RIG_TEST(a_detach_that_keeps_timing_out_keeps_to_two_runs),
        RIG_TEST(another_fronts_suspects_outlast_a_burst_of_calls_and_of_failures),
        RIG_TEST(and_of_failures_that_keep_their_rows_until_they_settle),
        RIG_TEST(twenty_five_calls_a_second_keep_the_record_small),
        RIG_TEST(rows_in_doubt_have_their_ids_kept_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
