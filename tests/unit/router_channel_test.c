/* Dialling, retired connections, and the heartbeat's patience. */
#include "tests/unit/router_rig.h"

static void go_away(char name)
{
    router_replica_going_away(rig.router, rig.now, rig_replica(name)->handle);
}

static void report(char name, enum router_probe_result result)
{
    router_replica_probed(rig.router, rig.now, rig_replica(name)->handle, result, "told so");
}

RIG_CASE(a_connection_that_ages_out_is_replaced_at_once)
{
    rig_start("a");
    rig.watching |= RIG_CHANNELS | RIG_STATES;
    rig_pass(500);
    go_away('a');
    rig_expect("retire a; dial a");
}

RIG_CASE(one_that_is_sent_away_at_once_waits_for_the_next_call)
{
    rig_start("a");
    rig.watching |= RIG_CHANNELS;
    go_away('a');
    rig_expect("retire a");
    rig_call(ROUTER_READ, "", "");
    rig_expect("dial a; send 1 to a");
}

RIG_CASE(three_unused_connections_in_a_row_make_it_down)
{
    rig_start("a");
    rig.no_free_stream = true;
    rig_call(ROUTER_READ, "", "");
    rig.watching = RIG_CHANNELS | RIG_STATES;
    rig_take_trace();
    for (int i = 0; i < 4; i++)
        go_away('a');
    rig_expect("retire a; dial a; retire a; dial a; retire a; dial a; retire a; a down");
}

RIG_CASE(a_silent_network_connection_is_replaced_and_a_local_one_is_not)
{
    rig_start("a");
    rig.over_network = true;
    rig_add('b', 1);
    rig_pass(0);
    rig.watching = RIG_CHANNELS;
    rig_replica('a')->manner = RIG_FROZEN;
    rig_freeze('b');
    rig_pass(100);
    rig_expect("retire b; ping b; dial b");
}

RIG_CASE(calls_on_a_retired_connection_that_stays_mute_are_in_doubt)
{
    rig_start("a");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(500);
    go_away('a');
    rig_pass(4400);
    rig_expect("send 1 to a");
    rig_pass(100);
    rig_expect("fence set on a; send 1 to a");
}

RIG_CASE(calls_on_one_that_answers_its_pings_run_on)
{
    rig_start("a");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(500);
    go_away('a');
    for (int i = 0; i < 20; i++) {
        rig_pass(1000);
        router_channel_heard(rig_replica('a')->retired);
    }
    rig_expect("send 1 to a");
}

RIG_CASE(a_hung_question_for_the_name_gets_more_time_each_round)
{
    rig_start("");
    struct rig_replica *a = rig_add('a', 0);
    a->manner = RIG_BABBLING;
    rig_pass(2000 * (1 + 2 + 3 + 4) - 1);
    assert_int_equal(a->probes, 10);
    assert_int_equal(a->fresh_starts, 4);
}

RIG_CASE(a_probe_that_waited_for_a_stream_counts_when_it_is_answered)
{
    rig.config.probe_fall = 1;
    rig_start("a");
    rig.watching = RIG_STATES;
    rig_replica('a')->manner = RIG_BUSY;
    rig_pass(1000);
    rig_expect("");
    report('a', ROUTER_PROBE_NOT_READY);
    rig_expect("a unready");
}

RIG_CASE(a_probe_cut_off_by_a_goaway_is_sent_again)
{
    rig_start("a");
    rig_replica('a')->manner = RIG_FROZEN;
    rig_pass(1000);
    unsigned before = rig_replica('a')->probes;
    go_away('a');
    report('a', ROUTER_PROBE_CUT_OFF);
    assert_int_equal(rig_replica('a')->probes, before + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_connection_that_ages_out_is_replaced_at_once),
        RIG_TEST(one_that_is_sent_away_at_once_waits_for_the_next_call),
        RIG_TEST(three_unused_connections_in_a_row_make_it_down),
        RIG_TEST(a_silent_network_connection_is_replaced_and_a_local_one_is_not),
        RIG_TEST(calls_on_a_retired_connection_that_stays_mute_are_in_doubt),
        RIG_TEST(calls_on_one_that_answers_its_pings_run_on),
        RIG_TEST(a_hung_question_for_the_name_gets_more_time_each_round),
        RIG_TEST(a_probe_that_waited_for_a_stream_counts_when_it_is_answered),
        RIG_TEST(a_probe_cut_off_by_a_goaway_is_sent_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
