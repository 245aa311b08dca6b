/* The two steps that close an attempt with no verdict: its driver lets go, and its provider
 * settles. */
#include "tests/unit/router_rig.h"

#include <string.h>

static void start(const char *replicas)
{
    rig_start(replicas);
    for (const char *name = replicas; *name; name++)
        rig_locate(*name);
}

static void keep_order(void)
{
    rig.config.has_traits = rig.config.traits.ordered = true;
}

static size_t fences(void)
{
    return router_stats(rig.router)->fences;
}

static void detach(int code)
{
    int call = rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_answer(call, rig.sent_to, code);
}

static void expect_settled_in(int milliseconds)
{
    rig_pass(milliseconds - 1);
    assert_int_equal(fences(), 1);
    rig_pass(1);
    assert_int_equal(fences(), 0);
    assert_int_equal(rig.proof, ROUTER_PROOF_SETTLED);
}

RIG_CASE(only_a_verdict_closes_a_detach_at_once)
{
    start("a");
    for (int code = ROUTER_OK; code <= ROUTER_UNAUTHENTICATED; code++) {
        bool may_have_begun = code == ROUTER_CANCELLED || code == ROUTER_UNKNOWN ||
                              code == ROUTER_DEADLINE_EXCEEDED || code == 11 /* OUT_OF_RANGE */ ||
                              code == ROUTER_INTERNAL || code == ROUTER_UNAVAILABLE ||
                              code == ROUTER_DATA_LOSS;
        detach(code);
        assert_int_equal(rig_unfence("v"), may_have_begun);
    }
}

RIG_CASE(a_failed_detach_holds_its_attach_for_the_settle_time_though_its_retry_succeeds)
{
    start("a");
    detach(ROUTER_INTERNAL);
    rig_pass(100000);
    detach(ROUTER_OK);
    rig_take_trace();
    rig_call(ROUTER_PUBLISH, "v", "n");
    assert_true(rig_fence().let_go && rig_fence().expires == 120 * ROUTER_SECOND);
    expect_settled_in(20000);
    rig_expect("fence lifted on none; send 3 to a");
}

RIG_CASE(it_holds_no_attach_elsewhere)
{
    start("a");
    detach(ROUTER_INTERNAL);
    rig_take_trace();
    rig_call(ROUTER_PUBLISH, "v", "m");
    rig_expect("send 2 to a");
}

RIG_CASE(a_dead_drivers_detach_settles_from_its_death)
{
    start("ab");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_freeze('a');
    rig_answer(1, 'b', ROUTER_OK);
    rig_pass(600000);
    rig_kill('a');
    assert_int_equal(rig.proof, ROUTER_PROOF_ENDED);
    expect_settled_in(120000);
}

RIG_CASE(time_in_which_the_driver_is_silent_does_not_count)
{
    start("ab");
    detach(ROUTER_INTERNAL);
    rig_pass(60000);
    rig_freeze('a');
    rig_pass(600000);
    rig_revive('a');
    rig_pass(50000);
    assert_int_equal(fences(), 1);
    rig_pass(11000);
    assert_int_equal(fences(), 0);
}

RIG_CASE(another_drivers_silence_does)
{
    start("ab");
    rig_freeze('b');
    detach(ROUTER_INTERNAL);
    expect_settled_in(120000);
}

RIG_CASE(aborted_to_the_same_call_starts_the_time_again)
{
    start("a");
    detach(ROUTER_INTERNAL);
    rig_pass(100000);
    detach(ROUTER_ABORTED);
    expect_settled_in(120000);
}

RIG_CASE(aborted_to_another_call_does_not)
{
    start("a");
    detach(ROUTER_INTERNAL);
    rig_pass(100000);
    rig_answer(rig_call(ROUTER_UNPUBLISH, "v", "m"), 'a', ROUTER_ABORTED);
    expect_settled_in(20000);
}

RIG_CASE(a_detach_that_keeps_failing_is_one_fence_which_settles_after_the_last)
{
    start("a");
    for (int i = 0; i < 2 * ROUTER_MAX_RUNS; i++) {
        rig_pass(1000);
        detach(ROUTER_INTERNAL);
        rig_take_trace();
    }
    expect_settled_in(120000);
}

RIG_CASE(where_order_is_kept_the_same_calls_success_on_any_replica_settles_it)
{
    keep_order();
    start("ab");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_kill('a');
    rig_answer(1, 'b', ROUTER_OK);
    rig_expect("send 1 to a; fence set on a; send 1 to b; fence lifted on none; answer 1 OK");
    assert_int_equal(rig.proof, ROUTER_PROOF_SAME_CALL);
}

RIG_CASE(a_success_before_the_driver_lets_go_proves_nothing)
{
    keep_order();
    start("ab");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_freeze('a');
    rig_answer(1, 'b', ROUTER_OK);
    rig_kill('a');
    expect_settled_in(120000);
}

RIG_CASE(nor_does_one_that_was_sent_before_and_answered_after)
{
    keep_order();
    start("ab");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_freeze('a');
    rig_kill('a');
    rig_answer(1, 'b', ROUTER_OK);
    expect_settled_in(120000);
}

RIG_CASE(a_driver_that_wakes_has_let_go_of_a_call_that_it_was_told_to_stop)
{
    start("ab");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_freeze('a');
    rig_answer(1, 'b', ROUTER_OK);
    rig_pass(600000);
    assert_false(rig_fence().let_go);
    rig_revive('a');
    rig_pass(1000);
    assert_true(rig_fence().let_go);
    assert_int_equal(rig.proof, ROUTER_PROOF_AWAKE);
}

RIG_CASE(but_not_of_one_whose_stream_is_still_open)
{
    start("ab");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_freeze('a');
    rig_revive('a');
    rig_pass(60000);
    assert_false(rig_fence().let_go);
}

static void lose_a_network_connection(void)
{
    rig.over_network = true;
    start("ab");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(1000);
    rig_cut_off('a');
    rig_answer(1, 'b', ROUTER_OK);
    rig_pass(600000);
    assert_true(!rig_fence().let_go && rig_fence().expires == ROUTER_NEVER);
}

RIG_CASE(a_lost_network_connection_is_only_doubt_until_the_address_refuses_a_dial)
{
    lose_a_network_connection();
    rig_replica('a')->manner = RIG_DEAD;
    rig_pass(2000);
    assert_true(rig_fence().let_go);
    assert_int_equal(rig.proof, ROUTER_PROOF_ENDED);
}

RIG_CASE(or_the_driver_is_seen_awake_for_as_long_as_it_was_given)
{
    lose_a_network_connection();
    rig_revive('a');
    rig_pass(119000);
    assert_false(rig_fence().let_go);
    rig_pass(5000);
    assert_true(rig_fence().let_go);
    assert_int_equal(rig.proof, ROUTER_PROOF_AWAKE);
}

static void detach_after_a_dead_drivers_attach(int milliseconds)
{
    start("ab");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_kill('a');
    rig_answer(1, 'b', ROUTER_OK);
    assert_int_equal(fences(), 0);
    rig_pass(milliseconds);
    detach(ROUTER_OK);
}

RIG_CASE(an_attach_that_is_let_go_holds_nothing_but_may_land_after_its_detach)
{
    detach_after_a_dead_drivers_attach(119999);
    assert_string_equal(rig_suspects(), "publish-unfinished v@n, detach from 'n'");
}

RIG_CASE(unless_it_had_settled_by_then)
{
    detach_after_a_dead_drivers_attach(120000);
    assert_string_equal(rig_suspects(), "");
}

RIG_CASE(the_same_for_a_detach_from_every_node_that_is_answered_after_it_has_settled)
{
    start("ab");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_kill('a');
    rig_answer(1, 'b', ROUTER_OK);
    rig_pass(119000);
    int call = rig_call(ROUTER_UNPUBLISH, "v", "");
    rig_pass(2000);
    rig_answer(call, 'b', ROUTER_OK);
    assert_non_null(strstr(rig_suspects(), "publish-unfinished v@"));
}

RIG_CASE(an_attach_that_fails_with_no_verdict_is_a_suspect_until_a_detach_after_it_settles)
{
    start("a");
    rig_answer(rig_call(ROUTER_PUBLISH, "v", "n"), 'a', ROUTER_UNAVAILABLE);
    detach(ROUTER_OK);
    assert_string_equal(rig_suspects(), "publish-unfinished v@n, detach from 'n'");
    rig_pass(120000);
    detach(ROUTER_OK);
    assert_string_equal(rig_suspects(), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(only_a_verdict_closes_a_detach_at_once),
        RIG_TEST(a_failed_detach_holds_its_attach_for_the_settle_time_though_its_retry_succeeds),
        RIG_TEST(it_holds_no_attach_elsewhere),
        RIG_TEST(a_dead_drivers_detach_settles_from_its_death),
        RIG_TEST(time_in_which_the_driver_is_silent_does_not_count),
        RIG_TEST(another_drivers_silence_does),
        RIG_TEST(aborted_to_the_same_call_starts_the_time_again),
        RIG_TEST(aborted_to_another_call_does_not),
        RIG_TEST(a_detach_that_keeps_failing_is_one_fence_which_settles_after_the_last),
        RIG_TEST(where_order_is_kept_the_same_calls_success_on_any_replica_settles_it),
        RIG_TEST(a_success_before_the_driver_lets_go_proves_nothing),
        RIG_TEST(nor_does_one_that_was_sent_before_and_answered_after),
        RIG_TEST(a_driver_that_wakes_has_let_go_of_a_call_that_it_was_told_to_stop),
        RIG_TEST(but_not_of_one_whose_stream_is_still_open),
        RIG_TEST(a_lost_network_connection_is_only_doubt_until_the_address_refuses_a_dial),
        RIG_TEST(or_the_driver_is_seen_awake_for_as_long_as_it_was_given),
        RIG_TEST(an_attach_that_is_let_go_holds_nothing_but_may_land_after_its_detach),
        RIG_TEST(unless_it_had_settled_by_then),
        RIG_TEST(the_same_for_a_detach_from_every_node_that_is_answered_after_it_has_settled),
        RIG_TEST(an_attach_that_fails_with_no_verdict_is_a_suspect_until_a_detach_after_it_settles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
