/* Replica states, the list of replicas, and plugin identity. */
#include "tests/unit/router_rig.h"

RIG_CASE(the_first_good_probe_counts_at_once_and_a_return_takes_two)
{
    rig.watching = RIG_STATES;
    rig_start("");
    rig_add('a', 0);
    rig_pass(0);
    rig_expect("a live");
    rig_kill('a');
    rig_expect("a down");
    rig_replica('a')->manner = RIG_READY;
    rig_pass(100);
    rig_expect("a unready");
    rig_pass(1000);
    rig_expect("a live");
}

RIG_CASE(an_unready_replica_gets_no_new_calls_and_keeps_its_own)
{
    rig.watching |= RIG_STATES;
    rig_start("ab");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_replica('a')->manner = RIG_NOT_READY;
    rig_pass(1000);
    rig_expect("send 1 to a");
    rig_pass(1000);
    rig_expect("a unready");
    rig_call(ROUTER_PUBLISH, "w", "n");
    rig_pass(60000);
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect("send 2 to b; answer 1 OK");
}

RIG_CASE(silence_takes_two_whole_probes)
{
    rig.watching = RIG_STATES;
    rig_start("a");
    rig_replica('a')->manner = RIG_FROZEN;
    rig_pass(4999);
    rig_expect("");
    rig_pass(1);
    rig_expect("a silent");
}

RIG_CASE(late_probes_among_other_frames_put_no_call_in_doubt)
{
    rig.watching |= RIG_STATES;
    rig_start("ab");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_replica('a')->manner = RIG_BABBLING;
    rig_pass(60000);
    rig_expect("send 1 to a; a unready");
}

RIG_CASE(a_busy_replica_stays_live)
{
    rig.watching = RIG_STATES;
    rig_start("a");
    rig_replica('a')->manner = RIG_BUSY;
    rig_pass(60000);
    rig_expect("");
}

RIG_CASE(a_replicas_own_unavailable_is_the_answer)
{
    rig.watching |= RIG_STATES;
    rig_start("ab");
    for (int i = 0; i < 5; i++)
        rig_answer(rig_call(ROUTER_UNPUBLISH, "v", "n"), 'a', ROUTER_UNAVAILABLE);
    rig_take_trace();
    rig_answer(rig_call(ROUTER_UNPUBLISH, "v", "n"), 'a', ROUTER_UNAVAILABLE);
    rig_expect("send 6 to a; fence let go on a; answer 6 UNAVAILABLE");
}

RIG_CASE(redialling_backs_off_to_about_once_a_second)
{
    rig_start("a");
    rig_kill('a');
    rig_pass(5000);
    rig_replica('a')->probes = 0;
    rig_pass(100000);
    assert_in_range(rig_replica('a')->probes, 100, 200);
}

RIG_CASE(calls_wait_out_a_short_outage)
{
    rig_start("a");
    rig_kill('a');
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_call(ROUTER_READ, "", "");
    rig_pass(5000);
    rig_expect("");
    assert_int_equal(router_stats(rig.router)->held, 2);
    rig_revive('a');
    rig_expect("send 1 to a; send 2 to a");
    assert_int_equal(router_stats(rig.router)->held, 0);
}

RIG_CASE(a_hold_ends_at_its_timeout_or_just_before_the_deadline)
{
    rig_start("");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_call_within(10000, ROUTER_PUBLISH, "v", "n");
    rig_call_within(1000, ROUTER_READ, "", "");
    rig_pass(899);
    rig_expect("");
    rig_pass(1);
    rig_expect("fail 3 UNAVAILABLE no-replica never-ran");
    rig_pass(8850);
    rig_expect("fail 2 UNAVAILABLE no-replica never-ran");
    rig_pass(20249);
    rig_expect("");
    rig_pass(1);
    rig_expect("fail 1 UNAVAILABLE no-replica never-ran");
}

RIG_CASE(a_removed_replica_is_watched_until_its_calls_and_fences_end)
{
    rig.watching |= RIG_STATES;
    rig_start("ab");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_remove('a', false);
    rig_call(ROUTER_PUBLISH, "w", "n");
    rig_expect("send 1 to a; send 2 to b");
    rig_freeze('a');
    rig_expect("a silent; fence set on a; send 1 to b");
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect("fence lifted on a; release a");
}

RIG_CASE(a_blank_list_removes_only_what_is_down)
{
    rig.watching = RIG_STATES;
    rig_start("ab");
    rig_kill('b');
    rig_remove('a', true);
    rig_remove('b', true);
    rig_expect("b down; release b");
    assert_int_equal(router_stats(rig.router)->live, 1);
}

RIG_CASE(another_plugin_is_kept_out_until_it_is_replaced)
{
    rig.watching |= RIG_STATES;
    rig_start("b");
    rig_add('a', 0)->plugin = "other.csi";
    rig_pass(0);
    rig_kill('b');
    rig_call(ROUTER_READ, "", "");
    rig_pass(10000);
    rig_expect("a unready foreign; b down");
    rig_replica('a')->plugin = "disk.csi";
    rig_revive('a');
    rig_expect("a live; send 1 to a");
}

static void let_the_worse_replica_answer_first(void)
{
    rig.watching = RIG_STATES;
    rig_start("");
    rig_add('a', 0)->manner = RIG_FROZEN;
    rig_add('b', 1)->plugin = "other.csi";
    rig_pass(10);
    rig_expect("b live");
    rig_replica('a')->manner = RIG_READY;
}

RIG_CASE(at_start_rank_and_not_speed_names_the_plugin)
{
    let_the_worse_replica_answer_first();
    rig_pass(0);
    rig_expect("b unready foreign; a live");
}

RIG_CASE(a_name_that_a_client_heard_stays)
{
    let_the_worse_replica_answer_first();
    router_pin_plugin(rig.router, router_plugin(rig.router));
    rig_pass(0);
    rig_expect("a unready foreign");
}

RIG_CASE(a_name_that_a_call_used_stays)
{
    let_the_worse_replica_answer_first();
    rig_call(ROUTER_READ, "", "");
    rig_pass(0);
    rig_expect("a unready foreign");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_first_good_probe_counts_at_once_and_a_return_takes_two),
        RIG_TEST(an_unready_replica_gets_no_new_calls_and_keeps_its_own),
        RIG_TEST(silence_takes_two_whole_probes),
        RIG_TEST(late_probes_among_other_frames_put_no_call_in_doubt),
        RIG_TEST(a_busy_replica_stays_live),
        RIG_TEST(a_replicas_own_unavailable_is_the_answer),
        RIG_TEST(redialling_backs_off_to_about_once_a_second),
        RIG_TEST(calls_wait_out_a_short_outage),
        RIG_TEST(a_hold_ends_at_its_timeout_or_just_before_the_deadline),
        RIG_TEST(a_removed_replica_is_watched_until_its_calls_and_fences_end),
        RIG_TEST(a_blank_list_removes_only_what_is_down),
        RIG_TEST(another_plugin_is_kept_out_until_it_is_replaced),
        RIG_TEST(at_start_rank_and_not_speed_names_the_plugin),
        RIG_TEST(a_name_that_a_client_heard_stays),
        RIG_TEST(a_name_that_a_call_used_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
