/* The router in an exporter, whose calls are relayed, and in a front that hears from one. */
#include "tests/unit/router_rig.h"

static int relay(enum router_kind kind)
{
    struct router_request request = rig_request(kind, "v", "n");
    request.relayed = true;
    request.deadline = rig.now + ROUTER_SECOND;
    return rig_submit(request);
}

RIG_CASE(a_relayed_call_is_not_held)
{
    rig_start("a");
    rig_kill('a');
    relay(ROUTER_PUBLISH);
    rig_expect("fail 1 UNAVAILABLE no-replica never-ran");
    assert_int_equal(router_stats(rig.router)->held, 0);
}

RIG_CASE(a_relayed_call_is_not_replayed_or_listed)
{
    rig_start("ab");
    relay(ROUTER_UNPUBLISH);
    rig_kill('a');
    rig_expect("send 1 to a; fail 1 UNAVAILABLE lost; fence set on a");
    assert_string_equal(rig_suspects(), "");
}

RIG_CASE(a_relayed_call_outlasts_every_timeout_and_a_freeze)
{
    rig_start("a");
    relay(ROUTER_UNPUBLISH);
    rig_pass(200000);
    rig_freeze('a');
    rig_pass(600000);
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect("send 1 to a; answer 1 OK");
}

RIG_CASE(calls_queued_behind_a_frozen_one_go_back_to_their_front)
{
    rig_start("a");
    relay(ROUTER_UNPUBLISH);
    relay(ROUTER_PUBLISH);
    rig_freeze('a');
    rig_expect("send 1 to a; fail 2 UNAVAILABLE no-replica never-ran");
}

RIG_CASE(two_fronts_are_ordered_and_share_an_unpublish)
{
    rig_start("a");
    relay(ROUTER_UNPUBLISH);
    relay(ROUTER_UNPUBLISH);
    relay(ROUTER_PUBLISH);
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect("send 1 to a; answer 1 OK; answer 2 OK; send 3 to a");
}

RIG_CASE(an_attach_that_is_sent_is_not_shared_where_any_detach_takes_the_disk)
{
    rig.config.fence_scope = ROUTER_SCOPE_VOLUME;
    rig_start("a");
    relay(ROUTER_PUBLISH);
    relay(ROUTER_PUBLISH);
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect("send 1 to a; answer 1 OK; send 2 to a");
}

RIG_CASE(a_detach_that_followed_an_unsettled_attach_is_not_shared)
{
    rig_start("a");
    rig_answer(relay(ROUTER_PUBLISH), 'a', ROUTER_DEADLINE_EXCEEDED);
    rig_take_trace();
    relay(ROUTER_UNPUBLISH);
    relay(ROUTER_UNPUBLISH);
    rig_answer(2, 'a', ROUTER_OK);
    rig_expect("send 2 to a; answer 2 OK; send 3 to a");
}

RIG_CASE(a_plain_client_does_not_join_a_relayed_call)
{
    rig_start("a");
    relay(ROUTER_UNPUBLISH);
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect("send 1 to a; answer 1 OK; send 2 to a");
}

RIG_CASE(the_last_front_to_cancel_ends_the_call)
{
    rig_start("a");
    relay(ROUTER_UNPUBLISH);
    rig_leave(relay(ROUTER_UNPUBLISH), true);
    rig_expect("send 1 to a");
    rig_leave(1, true);
    rig_expect("interrupt 1 on a; fence set on a");
}

RIG_CASE(a_call_outlives_a_lost_front_whose_replay_then_joins_it)
{
    rig_start("a");
    rig_leave(relay(ROUTER_UNPUBLISH), false);
    rig_pass(60000);
    relay(ROUTER_UNPUBLISH);
    rig_pass(600000);
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect("send 1 to a; answer 2 OK");
}

RIG_CASE(a_call_whose_front_never_returns_times_out)
{
    rig_start("a");
    rig_leave(relay(ROUTER_PUBLISH), false);
    rig_pass(120000);
    rig_expect("send 1 to a; interrupt 1 on a; fence set on a");
}

RIG_CASE(a_reset_fences_in_the_exporter_too_until_the_driver_lets_go)
{
    rig_start("a");
    rig_break(relay(ROUTER_UNPUBLISH), 'a');
    relay(ROUTER_PUBLISH);
    rig_expect("send 1 to a; fail 1 UNAVAILABLE in-doubt; fence set on a; "
               "fail 2 ABORTED fenced never-ran");
    rig_pass(1500);
    rig_expect("fence let go on a; cancel 1 on a");
    relay(ROUTER_PUBLISH); /* whether the provider has settled is for the front to say */
    rig_expect("send 3 to a");
    assert_string_equal(rig_suspects(), "");
}

RIG_CASE(an_exporter_reports_its_best_state)
{
    rig_start("ab");
    rig_kill('a');
    assert_int_equal(router_best_state(rig.router), ROUTER_LIVE);
    rig_freeze('b');
    assert_int_equal(router_best_state(rig.router), ROUTER_SILENT);
    rig_kill('b');
    assert_int_equal(router_best_state(rig.router), ROUTER_DOWN);
}

RIG_CASE(a_front_takes_an_exporters_word_at_once)
{
    rig_start("ab");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    router_replica_reported(rig.router, rig.now, rig_replica('a')->handle, ROUTER_UNREADY, "busy");
    rig_call(ROUTER_READ, "", "");
    rig_expect("send 1 to a; send 2 to b");
    router_replica_reported(rig.router, rig.now, rig_replica('a')->handle, ROUTER_SILENT, "frozen");
    rig_expect("fence set on a; send 1 to b");
}

RIG_CASE(a_lost_exporter_leaves_a_fence_that_only_a_given_timeout_ends)
{
    rig.config.all_fences_expire = true;
    rig_start("ab");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_replica('a')->manner = RIG_DEAD;
    router_replica_down(rig.router, rig.now, rig_replica('a')->handle, "connection lost");
    rig_break(1, 'a');
    rig_answer(1, 'b', ROUTER_OK);
    rig_pass(299999);
    rig_expect("send 1 to a; fence set on a; send 1 to b; answer 1 OK");
    rig_pass(1);
    rig_expect("fence expired on a; cancel 1 on a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_relayed_call_is_not_held),
        RIG_TEST(a_relayed_call_is_not_replayed_or_listed),
        RIG_TEST(a_relayed_call_outlasts_every_timeout_and_a_freeze),
        RIG_TEST(calls_queued_behind_a_frozen_one_go_back_to_their_front),
        RIG_TEST(two_fronts_are_ordered_and_share_an_unpublish),
        RIG_TEST(an_attach_that_is_sent_is_not_shared_where_any_detach_takes_the_disk),
        RIG_TEST(a_detach_that_followed_an_unsettled_attach_is_not_shared),
        RIG_TEST(a_plain_client_does_not_join_a_relayed_call),
        RIG_TEST(the_last_front_to_cancel_ends_the_call),
        RIG_TEST(a_call_outlives_a_lost_front_whose_replay_then_joins_it),
        RIG_TEST(a_call_whose_front_never_returns_times_out),
        RIG_TEST(a_reset_fences_in_the_exporter_too_until_the_driver_lets_go),
        RIG_TEST(an_exporter_reports_its_best_state),
        RIG_TEST(a_front_takes_an_exporters_word_at_once),
        RIG_TEST(a_lost_exporter_leaves_a_fence_that_only_a_given_timeout_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
