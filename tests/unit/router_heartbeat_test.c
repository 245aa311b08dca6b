/* Slow and dear Probes, the cheap call, last resorts, successors and loops. */
#include "tests/unit/router_rig.h"

#include <string.h>

static void report(char name, enum router_probe_result result)
{
    router_replica_probed(rig.router, rig.now, rig_replica(name)->handle, result, "told so");
}

static void expect_last_resort(char name)
{
    assert_int_equal(rig_view(name).state, ROUTER_UNREADY);
    assert_true(rig_view(name).last_resort);
    assert_int_equal(router_stats(rig.router)->live, 0);
    rig.sent_to = 0;
    rig_answer(rig_call(ROUTER_PUBLISH, "v", "n"), name, ROUTER_OK);
    assert_int_equal(rig.sent_to, name);
}

RIG_CASE(probes_that_take_three_seconds_everywhere_cause_no_outage)
{
    rig_start("ab");
    rig_replica('a')->probe_milliseconds = rig_replica('b')->probe_milliseconds = 3000;
    for (int i = 0; i < 600; i++) {
        rig_pass(100);
        assert_int_not_equal(router_stats(rig.router)->usable, 0);
    }
    expect_last_resort('a');
    assert_in_range(rig_replica('a')->probes, 15, 21); /* one at a time */
}

RIG_CASE(a_probe_that_is_slow_but_in_time_keeps_it_live)
{
    rig.watching = RIG_STATES;
    rig_start("a");
    rig_replica('a')->probe_milliseconds = 1000;
    rig_pass(60000);
    rig_expect("");
}

RIG_CASE(a_probe_that_hangs_is_asked_again_ever_more_rarely)
{
    rig_start("a");
    rig_replica('a')->manner = RIG_LATE;
    rig_replica('a')->probes = 0;
    rig_pass(1000 + 10000 + 20000 + 40000 + 80000 - 1000);
    assert_int_equal(rig_replica('a')->probes, 4);
    expect_last_resort('a');
}

RIG_CASE(a_failing_probe_makes_a_last_resort_until_another_is_live)
{
    rig_start("ab");
    rig_kill('b');
    rig_replica('a')->manner = RIG_FAILING;
    rig_pass(5000);
    expect_last_resort('a');
    rig_revive('b');
    assert_false(rig_view('a').last_resort);
    rig_call(ROUTER_READ, "", "");
    assert_int_equal(rig.sent_to, 'b');
}

RIG_CASE(ready_false_is_obeyed_even_if_later_probes_hang)
{
    rig_start("a");
    rig_replica('a')->manner = RIG_NOT_READY;
    rig_pass(5000);
    rig_replica('a')->manner = RIG_LATE;
    rig_call(ROUTER_READ, "", "");
    rig_pass(30000);
    rig_expect("fail 1 UNAVAILABLE no-replica never-ran");
}

RIG_CASE(a_last_resort_that_freezes_takes_no_more_calls)
{
    rig_start("a");
    rig_replica('a')->manner = RIG_FAILING;
    rig_pass(5000);
    rig_freeze('a');
    assert_int_equal(router_stats(rig.router)->usable, 0);
}

RIG_CASE(at_start_a_last_resort_does_not_beat_one_that_has_yet_to_answer)
{
    rig.config.start_grace = ROUTER_SECOND;
    rig_start("");
    rig_add('a', 0)->manner = RIG_FAILING;
    rig_add('b', 1)->manner = RIG_FROZEN;
    rig_pass(10);
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_expect("");
    rig_revive('b');
    rig_expect("send 1 to b");
}

RIG_CASE(an_exporters_last_resort_is_the_fronts_too_whatever_a_cheap_call_says)
{
    rig.config.probe_rise = 1;
    rig.config.ready_interval = 60 * ROUTER_SECOND;
    rig_start("a");
    report('a', ROUTER_PROBE_LAST_RESORT);
    rig_pass(5000);
    expect_last_resort('a');
}

RIG_CASE(a_last_resort_whose_exporter_turns_a_call_back_gets_no_more)
{
    rig_start("a");
    rig_replica('a')->manner = RIG_LAST_RESORT;
    rig_pass(1000);
    assert_true(router_replica_turned_back(rig.router, rig.now, rig_replica('a')->handle,
                                           ROUTER_SILENT, "says its exporter"));
    assert_int_equal(router_stats(rig.router)->usable, 0);
}

RIG_CASE(a_probe_and_its_cheap_call_are_one_good_heartbeat)
{
    rig_start("a");
    rig_freeze('a');
    rig_pass(100);
    report('a', ROUTER_PROBE_READY);
    report('a', ROUTER_PROBE_ALIVE);
    assert_int_equal(rig_view('a').state, ROUTER_UNREADY);
}

static void start_with_a_probe_a_minute(void)
{
    rig.config.ready_interval = 60 * ROUTER_SECOND;
    rig.watching = RIG_STATES;
    rig_start("a");
    rig_replica('a')->probes = 0;
}

RIG_CASE(the_ready_interval_spaces_probes_and_a_freeze_is_noticed_as_soon)
{
    start_with_a_probe_a_minute();
    rig_pass(600000);
    assert_int_equal(rig_replica('a')->probes, 10);
    assert_int_equal(rig_replica('a')->cheap_calls, 590);
    rig_replica('a')->manner = RIG_FROZEN;
    rig_pass(4999);
    rig_expect("");
    rig_pass(1);
    rig_expect("a silent");
}

RIG_CASE(held_calls_do_not_wait_out_the_ready_interval)
{
    start_with_a_probe_a_minute();
    rig_kill('a');
    rig_replica('a')->manner = RIG_NOT_READY;
    rig_pass(5000);
    rig_replica('a')->manner = RIG_READY;
    rig_take_trace();
    rig.watching = RIG_CALLS;
    rig_call(ROUTER_READ, "", "");
    rig_pass(2000);
    rig_expect("send 1 to a");
}

RIG_CASE(nor_does_a_replica_whose_cheap_call_was_late)
{
    rig.config.probe_fall = 1;
    start_with_a_probe_a_minute();
    rig_replica('a')->manner = RIG_BABBLING;
    rig_pass(3000);
    rig_replica('a')->manner = RIG_READY;
    rig_pass(5000);
    rig_expect("a unready; a live");
}

RIG_CASE(a_successor_serves_within_two_seconds_and_the_old_fence_stays)
{
    rig_start("a");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_freeze('a');
    rig_take_trace();
    rig.watching |= RIG_CHANNELS;
    rig_replica('a')->has_successor = true;
    while (rig_replica('a')->has_successor)
        rig_pass(100);
    assert_true(rig.now <= 7 * ROUTER_SECOND);
    rig_revive('a');
    rig_expect("retire a; dial a; fence set on a; send 1 to a");
    rig_answer(1, 'a', ROUTER_OK);
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_expect("answer 1 OK; interrupt 1 on a");
    assert_int_equal(router_stats(rig.router)->fences, 1);
}

RIG_CASE(a_replica_that_leads_back_here_is_not_live_and_no_last_resort)
{
    const struct router_hop hops[] = {{.life = 9}, {.life = rig.config.life, .distance = 1}};
    rig_start("a");
    router_replica_leads_to(rig.router, rig_replica('a')->handle, hops, 2);
    rig_pass(1000);
    assert_non_null(strstr(rig_view('a').reason, "loop"));
    rig_replica('a')->manner = RIG_LAST_RESORT;
    rig_pass(1000);
    assert_int_equal(router_stats(rig.router)->usable, 0);

    struct router_hop reach[ROUTER_MAX_REACH];
    assert_int_equal(router_reach(rig.router, reach), 2);
    assert_int_equal(reach[1].life, 9);
    assert_int_equal(reach[1].distance, 1);

    router_replica_leads_to(rig.router, rig_replica('a')->handle, hops, 1);
    rig_revive('a');
}

RIG_CASE(a_short_silence_timeout_finds_a_freeze_sooner_and_still_lets_a_probe_be_slow)
{
    rig.config.silence_timeout = 800 * ROUTER_MILLISECOND;
    rig_start("ab");
    rig_replica('a')->probe_milliseconds = 1900;
    for (int i = 0; i < 300; i++) {
        rig_pass(100);
        assert_int_equal(rig_view('a').state, ROUTER_LIVE);
    }
    rig_replica('b')->manner = RIG_FROZEN;
    rig_pass(1799);
    assert_int_equal(rig_view('b').state, ROUTER_LIVE);
    rig_pass(1001);
    assert_int_equal(rig_view('b').state, ROUTER_SILENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(probes_that_take_three_seconds_everywhere_cause_no_outage),
        RIG_TEST(a_probe_that_is_slow_but_in_time_keeps_it_live),
        RIG_TEST(a_probe_that_hangs_is_asked_again_ever_more_rarely),
        RIG_TEST(a_failing_probe_makes_a_last_resort_until_another_is_live),
        RIG_TEST(ready_false_is_obeyed_even_if_later_probes_hang),
        RIG_TEST(a_last_resort_that_freezes_takes_no_more_calls),
        RIG_TEST(at_start_a_last_resort_does_not_beat_one_that_has_yet_to_answer),
        RIG_TEST(an_exporters_last_resort_is_the_fronts_too_whatever_a_cheap_call_says),
        RIG_TEST(a_last_resort_whose_exporter_turns_a_call_back_gets_no_more),
        RIG_TEST(a_probe_and_its_cheap_call_are_one_good_heartbeat),
        RIG_TEST(the_ready_interval_spaces_probes_and_a_freeze_is_noticed_as_soon),
        RIG_TEST(a_short_silence_timeout_finds_a_freeze_sooner_and_still_lets_a_probe_be_slow),
        RIG_TEST(held_calls_do_not_wait_out_the_ready_interval),
        RIG_TEST(nor_does_a_replica_whose_cheap_call_was_late),
        RIG_TEST(a_successor_serves_within_two_seconds_and_the_old_fence_stays),
        RIG_TEST(a_replica_that_leads_back_here_is_not_live_and_no_last_resort),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
