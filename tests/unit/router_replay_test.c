/* The replay table: refused, lost and doubtful attempts. */
#include "tests/unit/router_rig.h"

#include <stdio.h>

static void carry_thirty_calls(void (*fault)(char))
{
    char volumes[30][16];
    rig.watching = 0;
    rig_start("ab");
    for (int i = 0; i < 30; i++) {
        snprintf(volumes[i], sizeof volumes[i], "v%d", i);
        rig_call(i % 2 ? ROUTER_PUBLISH : ROUTER_UNPUBLISH, volumes[i], "n");
    }
    fault('a');
    assert_int_equal(router_stats(rig.router)->callers, 30);
    for (int call = 1; call <= 30; call++)
        rig_answer(call, 'b', ROUTER_OK);
    assert_int_equal(router_stats(rig.router)->callers, 0);
}

RIG_CASE(thirty_calls_survive_a_kill_with_no_time_lost)
{
    carry_thirty_calls(rig_kill);
    assert_int_equal(rig.now, 0);
    assert_int_equal(router_stats(rig.router)->fences, 15); /* the detaches */
}

RIG_CASE(thirty_calls_survive_a_freeze)
{
    carry_thirty_calls(rig_freeze);
    assert_int_equal(router_stats(rig.router)->fences, 30);
}

RIG_CASE(a_call_that_crashes_replicas_leaves_one_of_three)
{
    rig_start("abc");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_kill('a');
    rig_kill('b');
    rig_expect("send 1 to a; send 1 to b; fail 1 UNAVAILABLE lost");
}

RIG_CASE(replicas_that_die_together_do_not_use_up_the_replay)
{
    rig.config.replay_pause = 10 * ROUTER_MILLISECOND;
    rig_start("abc");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_kill('a');
    rig_pass(9);
    rig_kill('b');
    rig_expect("send 1 to a");
    rig_pass(1);
    rig_expect("send 1 to c");
    assert_int_equal(router_stats(rig.router)->held_total, 0);
}

RIG_CASE(a_held_call_goes_out_soon_after_its_replica_returns)
{
    rig_start("a");
    rig_kill('a');
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(5000);
    rig_replica('a')->manner = RIG_READY;
    rig_pass(200);
    rig_expect("send 1 to a");
}

RIG_CASE(of_the_other_calls_only_a_read_is_replayed)
{
    rig_start("ab");
    rig_call(ROUTER_MUTATE, "name", "");
    rig_call(ROUTER_DELETE, "v", "");
    rig_call(ROUTER_OPAQUE, "", "");
    rig_call(ROUTER_READ, "", "");
    rig_take_trace();
    rig_kill('a');
    rig_expect("fail 1 UNAVAILABLE lost; fail 2 UNAVAILABLE lost; "
               "fail 3 UNAVAILABLE lost; send 4 to b");
}

RIG_CASE(doubt_cancels_other_calls_and_sets_no_fence)
{
    rig_start("ab");
    rig_call(ROUTER_MUTATE, "name", "");
    rig_call(ROUTER_READ, "", "");
    rig_take_trace();
    rig_freeze('a');
    rig_expect("fail 1 UNAVAILABLE in-doubt; cancel 1 on a; cancel 2 on a; send 2 to b");
}

RIG_CASE(a_read_with_part_of_its_answer_out_is_not_replayed)
{
    rig_start("ab");
    router_attempt_answering(rig_attempt(rig_call(ROUTER_READ, "", ""), 'a'));
    rig_kill('a');
    rig_expect("send 1 to a; fail 1 UNAVAILABLE lost");
}

RIG_CASE(an_unwritten_call_of_any_kind_moves_on)
{
    rig_start("ab");
    rig.no_free_stream = true;
    rig_call(ROUTER_MUTATE, "name", "");
    rig_kill('a');
    rig_expect("send 1 to a; cancel 1 on a; send 1 to b");
}

RIG_CASE(a_refusal_does_not_use_up_the_replay)
{
    rig_start("ab");
    rig_refuse(rig_call(ROUTER_PUBLISH, "v", "n"), 'a');
    rig_kill('a');
    rig_expect("send 1 to a; send 1 to a; send 1 to b");
}

RIG_CASE(repeated_refusals_back_off_and_then_move_on)
{
    rig_start("ab");
    rig_refuse(rig_call(ROUTER_MUTATE, "name", ""), 'a');
    rig_refuse(1, 'a');
    rig_expect("send 1 to a; send 1 to a");
    rig_pass(10);
    rig_refuse(1, 'a');
    rig_expect("send 1 to a");
    rig_pass(20);
    rig_expect("send 1 to b");
}

RIG_CASE(endless_refusals_are_one_hold)
{
    rig_start("a");
    rig_call(ROUTER_READ, "", "");
    while (router_stats(rig.router)->calls) {
        assert_true(rig.now < 32 * ROUTER_SECOND);
        rig_take_trace();
        rig_refuse(1, 'a');
        rig_pass(700);
    }
    assert_true(rig.now >= 30 * ROUTER_SECOND);
    rig_expect("fail 1 UNAVAILABLE kept-refused never-ran");
}

RIG_CASE(a_graceful_stop_finishes_its_call)
{
    rig_start("ab");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_replica('a')->manner = RIG_DEAD;
    rig_pass(20000);
    rig_call(ROUTER_READ, "", "");
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect("send 1 to a; send 2 to b; answer 1 OK");
}

RIG_CASE(a_call_in_doubt_stays_while_no_other_replica_is_live)
{
    rig_start("a");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_freeze('a');
    rig_pass(10000);
    rig_revive('a');
    rig_pass(60000);
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect("send 1 to a; answer 1 OK");
}

RIG_CASE(a_call_in_doubt_moves_once_another_is_live_even_with_no_caller)
{
    rig_start("ab");
    rig_kill('b');
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_freeze('a');
    rig_pass(30000);
    rig_expect("send 1 to a; fail 1 UNAVAILABLE in-doubt");
    rig_revive('b');
    rig_expect("fence set on a; send 1 to b");
}

RIG_CASE(a_lost_call_is_never_said_not_to_have_run)
{
    rig_start("a");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_kill('a');
    rig_pass(30000);
    rig_expect("send 1 to a; fail 1 UNAVAILABLE no-replica");
    assert_int_equal(router_stats(rig.router)->calls, 0);
}

RIG_CASE(the_call_timeout_on_an_unready_replica_is_doubt)
{
    rig_start("ab");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_replica('a')->manner = RIG_NOT_READY;
    rig_pass(120000);
    rig_expect("send 1 to a; fence set on a; send 1 to b; interrupt 1 on a");
}

RIG_CASE(the_call_timeout_on_the_only_replica_when_silent_leaves_a_fence)
{
    rig_start("a");
    rig_leave(rig_call(ROUTER_PUBLISH, "v", "n"), true);
    rig_freeze('a');
    rig_pass(120000);
    rig_expect("send 1 to a; fence set on a; interrupt 1 on a");
    assert_int_equal(router_stats(rig.router)->calls, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(thirty_calls_survive_a_kill_with_no_time_lost),
        RIG_TEST(thirty_calls_survive_a_freeze),
        RIG_TEST(a_call_that_crashes_replicas_leaves_one_of_three),
        RIG_TEST(replicas_that_die_together_do_not_use_up_the_replay),
        RIG_TEST(a_held_call_goes_out_soon_after_its_replica_returns),
        RIG_TEST(of_the_other_calls_only_a_read_is_replayed),
        RIG_TEST(doubt_cancels_other_calls_and_sets_no_fence),
        RIG_TEST(a_read_with_part_of_its_answer_out_is_not_replayed),
        RIG_TEST(an_unwritten_call_of_any_kind_moves_on),
        RIG_TEST(a_refusal_does_not_use_up_the_replay),
        RIG_TEST(repeated_refusals_back_off_and_then_move_on),
        RIG_TEST(endless_refusals_are_one_hold),
        RIG_TEST(a_graceful_stop_finishes_its_call),
        RIG_TEST(a_call_in_doubt_stays_while_no_other_replica_is_live),
        RIG_TEST(a_call_in_doubt_moves_once_another_is_live_even_with_no_caller),
        RIG_TEST(a_lost_call_is_never_said_not_to_have_run),
        RIG_TEST(the_call_timeout_on_an_unready_replica_is_doubt),
        RIG_TEST(the_call_timeout_on_the_only_replica_when_silent_leaves_a_fence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
