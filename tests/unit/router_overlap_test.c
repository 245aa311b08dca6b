/* Calls that need not wait: Publishes that join, and the nodes of a multi-node volume. */
#include "tests/unit/router_rig.h"

static void start_with_a_shared_volume(const char *replicas)
{
    rig_start(replicas);
    rig_answer(rig_publish_shared("v", "first"), 'a', ROUTER_OK);
    rig_take_trace();
}

RIG_CASE(a_retried_attach_joins_the_one_that_is_running)
{
    rig_start("a");
    for (int i = 0; i < 2; i++) {
        rig_call_within(500, ROUTER_PUBLISH, "v", "n");
        rig_pass(500);
    }
    rig_call_within(500, ROUTER_PUBLISH, "v", "n");
    rig_pass(200);
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect("send 1 to a; fail 1 DEADLINE_EXCEEDED deadline; "
               "fail 2 DEADLINE_EXCEEDED deadline; answer 3 OK");
}

RIG_CASE(an_attach_does_not_join_across_a_detach_or_in_another_mode)
{
    rig_start("a");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_publish_shared("v", "n");
    assert_int_equal(router_stats(rig.router)->calls, 4);
}

RIG_CASE(nodes_go_side_by_side_and_each_keeps_its_own_order)
{
    rig_start("a");
    rig_publish_shared("v", "l");
    rig_publish_shared("v", "m");
    rig_publish_shared("v", "n");
    rig_publish_shared("v", "l");
    rig_answer(3, 'a', ROUTER_OK);
    rig_call(ROUTER_UNPUBLISH, "v", "l");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_expect("send 1 to a; send 2 to a; send 3 to a; answer 3 OK; send 6 to a");
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect("answer 1 OK; answer 4 OK; send 5 to a");
}

RIG_CASE(detaches_go_one_at_a_time_while_the_mode_is_unknown)
{
    rig_start("a");
    rig_call(ROUTER_UNPUBLISH, "v", "m");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_expect("send 1 to a");
}

RIG_CASE(the_mode_outlasts_the_detach_of_the_last_node_published)
{
    start_with_a_shared_volume("a");
    rig_answer(rig_call(ROUTER_UNPUBLISH, "v", "first"), 'a', ROUTER_OK);
    rig_take_trace();
    rig_call(ROUTER_UNPUBLISH, "v", "m");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_expect("send 3 to a; send 4 to a");
}

RIG_CASE(and_the_late_answer_to_a_fenced_attach)
{
    rig_start("ab");
    rig_publish_shared("v", "l");
    rig_freeze('a');
    rig_answer(1, 'b', ROUTER_OK);
    rig_answer(1, 'a', ROUTER_OK);
    rig_take_trace();
    rig_call(ROUTER_UNPUBLISH, "v", "m");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_expect("send 2 to b; send 3 to b");
}

RIG_CASE(a_call_for_the_whole_volume_waits_for_all_and_holds_up_all)
{
    start_with_a_shared_volume("a");
    rig_publish_shared("v", "l");
    rig_publish_shared("v", "m");
    rig_call(ROUTER_UNPUBLISH, "v", "");
    rig_publish_shared("v", "n");
    rig_answer(2, 'a', ROUTER_OK);
    rig_expect("send 2 to a; send 3 to a; answer 2 OK");
    rig_answer(3, 'a', ROUTER_OK);
    rig_expect("answer 3 OK; send 4 to a");
}

RIG_CASE(a_call_that_is_turned_away_for_its_company_goes_again_alone_and_once)
{
    rig_start("a");
    rig_publish_shared("v", "l");
    rig_publish_shared("v", "m");
    rig_answer(1, 'a', ROUTER_ABORTED);
    rig_expect("send 1 to a; send 2 to a");
    rig_answer(2, 'a', ROUTER_OK);
    rig_answer(1, 'a', ROUTER_ABORTED);
    rig_expect("answer 2 OK; send 1 to a; answer 1 ABORTED");
}

static void fence_detach_from_n(void)
{
    start_with_a_shared_volume("ab");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_freeze('a');
    rig_answer(2, 'b', ROUTER_OK);
    rig_take_trace();
}

RIG_CASE(a_fenced_node_blocks_no_other_and_keeps_its_place)
{
    fence_detach_from_n();
    rig_publish_shared("v", "n");
    rig_publish_shared("v", "m");
    rig_expect("send 4 to b");
    rig_answer(2, 'a', ROUTER_OK);
    rig_expect("fence lifted on a; send 3 to b");
}

RIG_CASE(a_fenced_call_gives_way_to_one_that_must_go_alone)
{
    fence_detach_from_n();
    rig_publish_shared("v", "n");
    rig_publish_shared("v", "l");
    rig_publish_shared("v", "m");
    rig_answer(4, 'b', ROUTER_OK);
    rig_take_trace();
    rig_answer(5, 'b', ROUTER_ABORTED);
    rig_expect("fail 3 ABORTED fenced never-ran; send 5 to b");
}

RIG_CASE(a_call_behind_one_that_goes_alone_is_not_failed_for_a_fence_that_has_lifted)
{
    fence_detach_from_n();
    rig_publish_shared("v", "l");
    rig_publish_shared("v", "m");
    rig_publish_shared("v", "n");
    rig_answer(3, 'b', ROUTER_ABORTED);
    rig_answer(2, 'a', ROUTER_OK);
    rig_take_trace();
    rig_pass(60000);
    rig_answer(4, 'b', ROUTER_OK);
    rig_answer(3, 'b', ROUTER_OK);
    rig_expect("answer 4 OK; send 3 to b; answer 3 OK; send 5 to b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_retried_attach_joins_the_one_that_is_running),
        RIG_TEST(an_attach_does_not_join_across_a_detach_or_in_another_mode),
        RIG_TEST(nodes_go_side_by_side_and_each_keeps_its_own_order),
        RIG_TEST(detaches_go_one_at_a_time_while_the_mode_is_unknown),
        RIG_TEST(the_mode_outlasts_the_detach_of_the_last_node_published),
        RIG_TEST(and_the_late_answer_to_a_fenced_attach),
        RIG_TEST(a_call_for_the_whole_volume_waits_for_all_and_holds_up_all),
        RIG_TEST(a_call_that_is_turned_away_for_its_company_goes_again_alone_and_once),
        RIG_TEST(a_fenced_node_blocks_no_other_and_keeps_its_place),
        RIG_TEST(a_fenced_call_gives_way_to_one_that_must_go_alone),
        RIG_TEST(a_call_behind_one_that_goes_alone_is_not_failed_for_a_fence_that_has_lifted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
