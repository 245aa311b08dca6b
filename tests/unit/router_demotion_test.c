/* Replicas that pass their probes and fail their calls. */
#include "tests/unit/router_rig.h"

#include <stdio.h>

static void start(const char *replicas)
{
    rig.config.demote_after = 3;
    rig.watching = RIG_DEMOTIONS | RIG_ACTIVE;
    rig_start(replicas);
}

/* One call, answered by whichever replica gets it. */
static void serve_on(const char *node, const char *volume, int code)
{
    int call = rig_call(ROUTER_PUBLISH, volume, node);
    rig_answer(call, rig.sent_to, code);
}

/* Each volume has a node of its own. */
static void serve(const char *volume, int code)
{
    serve_on(volume, volume, code);
}

static void serve_new_volumes(int count, int code)
{
    static int serial;
    while (count--) {
        char volume[16];
        snprintf(volume, sizeof volume, "v%d", serial++);
        serve(volume, code);
    }
}

RIG_CASE(three_failures_on_two_volumes_and_nodes_move_the_calls_on_and_say_why)
{
    start("abc");
    serve("v", ROUTER_INTERNAL);
    serve("w", ROUTER_UNAVAILABLE);
    rig_expect("");
    rig.watching |= RIG_CALLS;
    serve("v", ROUTER_INTERNAL);
    rig_expect("send 3 to a; a demoted for 30s; failover: b; answer 3 INTERNAL");
    assert_int_equal(rig_view('a').state, ROUTER_LIVE);
    assert_int_equal(rig_view('a').demotion.failures, 3);
    assert_int_equal(rig_view('a').demotion.code, ROUTER_INTERNAL);
    assert_int_equal(router_stats(rig.router)->demotions, 1);
}

RIG_CASE(one_volume_that_always_fails_demotes_nobody)
{
    start("abc");
    for (int i = 0; i < 60; i++)
        serve_on(i % 2 ? "n" : "m", "v", ROUTER_INTERNAL);
    rig_expect("");
}

RIG_CASE(nor_does_one_node_that_refuses_every_volume)
{
    static const char *const VOLUMES[] = {"u", "v", "w", "x"};
    start("abc");
    for (int i = 0; i < 60; i++)
        serve_on("n", VOLUMES[i % 4], ROUTER_INTERNAL);
    rig_expect("");
    serve_on("m", "v", ROUTER_INTERNAL);
    rig_expect("a demoted for 30s; failover: b");
}

RIG_CASE(a_code_that_is_about_the_request_is_no_failure_and_ends_a_run)
{
    start("ab");
    for (int i = 0; i < 10; i++) {
        serve_new_volumes(2, ROUTER_INTERNAL);
        serve_new_volumes(4, i % 2 ? ROUTER_NOT_FOUND : ROUTER_FAILED_PRECONDITION);
    }
    rig_expect("");
}

RIG_CASE(streams_that_end_with_no_status_count)
{
    start("ab");
    rig_break(rig_call(ROUTER_MUTATE, "u", ""), 'a');
    rig_break(rig_call(ROUTER_MUTATE, "v", ""), 'a');
    rig_break(rig_call(ROUTER_MUTATE, "w", ""), 'a');
    rig_expect("a demoted for 30s; failover: b");
    assert_int_equal(rig_view('a').demotion.code, ROUTER_NO_STATUS);
}

RIG_CASE(one_call_that_hangs_until_the_call_timeout_is_enough)
{
    start("ab");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(119999);
    rig_expect("");
    rig_pass(1);
    rig_expect("a demoted for 30s; failover: b");
    assert_int_equal(rig_view('a').demotion.failures, 0);
}

RIG_CASE(unless_the_replica_has_served_another_meanwhile)
{
    start("ab");
    rig_call(ROUTER_PUBLISH, "v", "n");
    serve("w", ROUTER_OK);
    rig_pass(121000);
    assert_int_equal(router_stats(rig.router)->calls, 0);
    rig_expect("");
}

RIG_CASE(a_demotion_grows_if_it_recurs_and_good_conduct_resets_it)
{
    start("ab");
    serve_new_volumes(3, ROUTER_INTERNAL);
    rig_pass(30000);
    rig_expect("a demoted for 30s; failover: b; a restored; failback: a");
    serve_new_volumes(3, ROUTER_INTERNAL);
    rig_pass(60000 + 600000);
    rig_expect("a demoted for 60s; failover: b; a restored; failback: a");
    serve_new_volumes(3, ROUTER_INTERNAL);
    rig_expect("a demoted for 30s; failover: b");
}

RIG_CASE(a_demoted_replica_takes_calls_when_it_is_the_last)
{
    start("ab");
    serve_new_volumes(3, ROUTER_INTERNAL);
    rig_kill('b');
    rig_take_trace();
    rig.watching = RIG_CALLS;
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_expect("send 4 to a");
}

RIG_CASE(an_only_replica_is_never_demoted)
{
    start("a");
    serve_new_volumes(20, ROUTER_INTERNAL);
    rig_expect("");
}

RIG_CASE(zero_turns_it_off)
{
    rig.watching = RIG_DEMOTIONS | RIG_ACTIVE;
    rig_start("ab");
    serve_new_volumes(20, ROUTER_INTERNAL);
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(120000);
    rig_expect("");
}

RIG_CASE(an_exporter_leaves_the_judging_to_its_fronts)
{
    start("ab");
    for (int i = 0; i < 10; i++) {
        struct router_request request = rig_request(ROUTER_PUBLISH, i % 2 ? "v" : "w", "n");
        request.relayed = true;
        rig_answer(rig_submit(request), 'a', ROUTER_INTERNAL);
    }
    rig_expect("");
}

static void fail_alike_for_ten_minutes(void)
{
    start("abc");
    rig.watching = RIG_ACTIVE;
    for (int i = 0; i < 600; i++) {
        serve_new_volumes(1, ROUTER_INTERNAL);
        rig_pass(1000);
    }
    rig_expect("failover: b; failover: c");
}

RIG_CASE(when_all_fail_alike_each_is_tried_once_and_a_success_restores_them)
{
    fail_alike_for_ten_minutes();
    rig.watching |= RIG_DEMOTIONS;
    serve("v", ROUTER_OK);
    rig_expect("a restored; b restored; c restored; failback: a");
}

RIG_CASE(when_all_fail_alike_one_that_is_restarted_gets_a_new_chance)
{
    fail_alike_for_ten_minutes();
    rig_kill('a');
    rig_revive('a');
    rig_expect("failover: a");
}

RIG_CASE(so_does_a_successor)
{
    fail_alike_for_ten_minutes();
    rig_replica('b')->has_successor = true;
    rig_pass(1000);
    rig_expect("failover: b");
}

RIG_CASE(volumes_that_have_failed_everywhere_move_nothing_more)
{
    start("ab");
    rig.watching = RIG_ACTIVE;
    for (int i = 0; i < 3600; i++) {
        serve(i % 2 ? "v" : "w", ROUTER_INTERNAL);
        rig_pass(1000);
    }
    rig_expect("failover: b; failback: a");
}

RIG_CASE(spread_leaves_a_demoted_replica_out)
{
    static const char *const NODES[] = {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"};
    rig.config.policy = ROUTER_SPREAD;
    start("ab");
    rig_answer(rig_call(ROUTER_MUTATE, "u", ""), 'a', ROUTER_INTERNAL);
    rig_answer(rig_call(ROUTER_MUTATE, "v", ""), 'a', ROUTER_INTERNAL);
    rig_answer(rig_call(ROUTER_MUTATE, "w", ""), 'a', ROUTER_INTERNAL);
    for (int i = 0; i < 10; i++) {
        rig_call(ROUTER_PUBLISH, NODES[i], NODES[i]);
        assert_int_equal(rig.sent_to, 'b');
    }
}

RIG_CASE(a_replay_goes_to_another_replica)
{
    rig_start("ab");
    rig_break(rig_call(ROUTER_READ, "", ""), 'a');
    rig_expect("send 1 to a; cancel 1 on a; send 1 to b");
}

RIG_CASE(but_not_to_a_demoted_one)
{
    start("ab");
    serve_new_volumes(3, ROUTER_INTERNAL);
    rig_take_trace();
    rig.watching = RIG_CALLS;
    rig_break(rig_call(ROUTER_READ, "", ""), 'b');
    rig_expect("send 4 to b; cancel 4 on b; send 4 to b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(three_failures_on_two_volumes_and_nodes_move_the_calls_on_and_say_why),
        RIG_TEST(one_volume_that_always_fails_demotes_nobody),
        RIG_TEST(nor_does_one_node_that_refuses_every_volume),
        RIG_TEST(a_code_that_is_about_the_request_is_no_failure_and_ends_a_run),
        RIG_TEST(streams_that_end_with_no_status_count),
        RIG_TEST(one_call_that_hangs_until_the_call_timeout_is_enough),
        RIG_TEST(unless_the_replica_has_served_another_meanwhile),
        RIG_TEST(a_demotion_grows_if_it_recurs_and_good_conduct_resets_it),
        RIG_TEST(a_demoted_replica_takes_calls_when_it_is_the_last),
        RIG_TEST(an_only_replica_is_never_demoted),
        RIG_TEST(zero_turns_it_off),
        RIG_TEST(an_exporter_leaves_the_judging_to_its_fronts),
        RIG_TEST(when_all_fail_alike_each_is_tried_once_and_a_success_restores_them),
        RIG_TEST(when_all_fail_alike_one_that_is_restarted_gets_a_new_chance),
        RIG_TEST(so_does_a_successor),
        RIG_TEST(volumes_that_have_failed_everywhere_move_nothing_more),
        RIG_TEST(spread_leaves_a_demoted_replica_out),
        RIG_TEST(a_replay_goes_to_another_replica),
        RIG_TEST(but_not_to_a_demoted_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
