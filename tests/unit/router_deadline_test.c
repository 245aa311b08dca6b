/* The deadline that a driver is told, and what is left of a call that is given up. */
#include "tests/unit/router_rig.h"

static int relay_within(int milliseconds, enum router_kind kind)
{
    struct router_request request = rig_request(kind, "v", "n");
    request.relayed = true;
    request.deadline = rig.now + milliseconds * ROUTER_MILLISECOND;
    return rig_submit(request);
}

RIG_CASE(the_driver_is_told_when_the_call_will_be_given_up)
{
    rig_start("a");
    rig.no_free_stream = true;
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(5000);
    rig.no_free_stream = false;
    rig_pass(0);
    assert_int_equal(rig.sent_deadline, 125 * ROUTER_SECOND);
    rig_call_within(200000, ROUTER_UNPUBLISH, "w", "n");
    assert_int_equal(rig.sent_deadline, 205 * ROUTER_SECOND);
}

RIG_CASE(an_exporter_passes_on_the_latest_deadline_of_the_fronts_that_share_a_call)
{
    rig_start("a");
    relay_within(9000, ROUTER_PUBLISH);
    assert_int_equal(rig.sent_deadline, 9 * ROUTER_SECOND);
    relay_within(1000, ROUTER_UNPUBLISH);
    relay_within(7000, ROUTER_UNPUBLISH);
    rig_pass(2000);
    rig_answer(1, 'a', ROUTER_OK);
    assert_int_equal(rig.sent_deadline, 7 * ROUTER_SECOND);
}

RIG_CASE(a_detach_that_is_given_up_fences_through_both_steps)
{
    rig_start("a");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(120000);
    rig_expect("send 1 to a; fail 1 DEADLINE_EXCEEDED call-timeout; interrupt 1 on a; "
               "fence set on a");
    rig_pass(1500);
    rig_expect("fence let go on a; cancel 1 on a");
    assert_int_equal(rig.proof, ROUTER_PROOF_AWAKE);
    rig_pass(110000);
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(9999);
    rig_expect("");
    rig_pass(1);
    rig_expect("fence lifted on none; send 2 to a");
}

RIG_CASE(a_drivers_timer_may_run_out_a_little_early)
{
    rig_start("a");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(119999);
    rig_answer(1, 'a', ROUTER_DEADLINE_EXCEEDED);
    rig_expect("send 1 to a; fail 1 DEADLINE_EXCEEDED call-timeout; fence set on a");
}

RIG_CASE(an_attach_that_is_given_up_holds_its_detach_until_let_go_and_stays_a_suspect)
{
    rig_start("a");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(120000);
    assert_string_equal(rig_suspects(), "publish-unfinished v@n, detach from 'n'");
    rig_take_trace();
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_expect("");
    rig_pass(1500);
    rig_answer(2, 'a', ROUTER_OK);
    rig_expect("fence lifted on a; cancel 1 on a; send 2 to a; answer 2 OK");
    assert_string_equal(rig_suspects(), "publish-unfinished v@n, detach from 'n'");
}

RIG_CASE(but_it_fences_where_it_could_take_the_disk_from_another_node)
{
    rig.config.fence_scope = ROUTER_SCOPE_VOLUME;
    rig_start("a");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(121500);
    rig_take_trace();
    rig_call(ROUTER_PUBLISH, "v", "m");
    rig_pass(30000);
    rig_expect("fail 2 ABORTED fenced never-ran");
}

RIG_CASE(an_attach_that_the_driver_gave_up_is_a_suspect)
{
    rig_start("a");
    rig_answer(rig_call(ROUTER_PUBLISH, "v", "n"), 'a', ROUTER_CANCELLED);
    rig_expect("send 1 to a; answer 1 CANCELLED");
    assert_string_equal(rig_suspects(), "publish-unfinished v@n, detach from 'n'");
}

RIG_CASE(a_failure_that_beats_the_timer_to_it_is_a_timeout_all_the_same)
{
    rig_start("a");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(119999);
    rig.now += ROUTER_MILLISECOND;
    rig_answer(1, 'a', ROUTER_INTERNAL);
    rig_expect("send 1 to a; fail 1 DEADLINE_EXCEEDED call-timeout; fence set on a");
}

static void fence_a_detach_and_pass(int milliseconds)
{
    rig_start("ab");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_freeze('a');
    rig_answer(1, 'b', ROUTER_OK);
    rig_pass(milliseconds);
    rig_take_trace();
}

RIG_CASE(a_failure_from_a_replica_that_thaws_past_the_deadline_lifts_no_fence)
{
    fence_a_detach_and_pass(120000);
    rig_answer(1, 'a', ROUTER_DEADLINE_EXCEEDED);
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_expect("fence let go on a");
}

RIG_CASE(a_success_then_does)
{
    fence_a_detach_and_pass(120000);
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect("fence lifted on a");
}

RIG_CASE(and_so_does_a_verdict_in_good_time)
{
    fence_a_detach_and_pass(60000);
    rig_answer(1, 'a', ROUTER_NOT_FOUND);
    rig_expect("fence lifted on a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_driver_is_told_when_the_call_will_be_given_up),
        RIG_TEST(an_exporter_passes_on_the_latest_deadline_of_the_fronts_that_share_a_call),
        RIG_TEST(a_detach_that_is_given_up_fences_through_both_steps),
        RIG_TEST(a_drivers_timer_may_run_out_a_little_early),
        RIG_TEST(an_attach_that_is_given_up_holds_its_detach_until_let_go_and_stays_a_suspect),
        RIG_TEST(but_it_fences_where_it_could_take_the_disk_from_another_node),
        RIG_TEST(an_attach_that_the_driver_gave_up_is_a_suspect),
        RIG_TEST(a_failure_that_beats_the_timer_to_it_is_a_timeout_all_the_same),
        RIG_TEST(a_failure_from_a_replica_that_thaws_past_the_deadline_lifts_no_fence),
        RIG_TEST(a_success_then_does),
        RIG_TEST(and_so_does_a_verdict_in_good_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
