/* Fences against a late detach or attach. */
#include "tests/unit/router_rig.h"

/* Call 1 ends well on b, while a may still wake and run it. */
static void fail_over_from_frozen(enum router_kind kind, const char *node)
{
    rig_start("ab");
    rig_call(kind, "v", node);
    rig_freeze('a');
    rig_answer(1, 'b', ROUTER_OK);
    rig_expect("send 1 to a; fence set on a; send 1 to b; answer 1 OK");
}

RIG_CASE(a_publish_waits_for_the_late_detach)
{
    fail_over_from_frozen(ROUTER_UNPUBLISH, "n");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_revive('a');
    rig_expect("");
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect("fence lifted on a; send 2 to b");
}

RIG_CASE(an_unpublish_waits_for_the_late_attach_whatever_its_answer)
{
    fail_over_from_frozen(ROUTER_PUBLISH, "n");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_expect("");
    rig_answer(1, 'a', ROUTER_ABORTED);
    rig_expect("fence lifted on a; send 2 to b");
}

RIG_CASE(only_the_opposite_on_the_same_volume_and_node_is_fenced)
{
    fail_over_from_frozen(ROUTER_UNPUBLISH, "n");
    rig_answer(rig_call(ROUTER_PUBLISH, "v", "m"), 'b', ROUTER_OK);
    rig_answer(rig_call(ROUTER_UNPUBLISH, "v", "n"), 'b', ROUTER_OK);
    rig_call(ROUTER_MUTATE, "v", "");
    rig_call(ROUTER_PUBLISH, "w", "n");
    rig_expect("send 2 to b; answer 2 OK; send 3 to b; answer 3 OK; send 4 to b; send 5 to b");
}

RIG_CASE(a_detach_from_all_nodes_fences_every_node)
{
    fail_over_from_frozen(ROUTER_UNPUBLISH, "");
    rig_call(ROUTER_PUBLISH, "v", "m");
    rig_pass(29999);
    rig_expect("");
    rig_pass(1);
    rig_expect("fail 2 ABORTED fenced never-ran");
}

RIG_CASE(any_late_attach_fences_a_detach_from_all_nodes)
{
    fail_over_from_frozen(ROUTER_PUBLISH, "n");
    rig_call_within(5000, ROUTER_UNPUBLISH, "v", "");
    rig_pass(4750);
    rig_expect("fail 2 ABORTED fenced never-ran");
}

RIG_CASE(a_fenced_call_gives_way_at_once)
{
    fail_over_from_frozen(ROUTER_UNPUBLISH, "n");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_call(ROUTER_PUBLISH, "v", "m");
    rig_expect("fail 2 ABORTED fenced never-ran; send 3 to b");
}

RIG_CASE(the_replicas_death_lifts_the_fence)
{
    fail_over_from_frozen(ROUTER_UNPUBLISH, "n");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_kill('a');
    rig_expect("fence lifted on a; send 2 to b");
}

RIG_CASE(a_late_refusal_lifts_the_fence)
{
    fail_over_from_frozen(ROUTER_UNPUBLISH, "n");
    rig_refuse(1, 'a');
    rig_expect("fence lifted on a");
}

RIG_CASE(a_reset_does_not_lift_it_and_its_time_does)
{
    fail_over_from_frozen(ROUTER_UNPUBLISH, "n");
    rig_break(1, 'a');
    rig_pass(299000);
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(999);
    rig_expect("");
    rig_pass(1);
    rig_expect("fence expired on a; cancel 1 on a; send 2 to b");
}

RIG_CASE(a_replays_fence_on_the_same_connection_stands_for_both)
{
    rig_start("a");
    rig_break(rig_call(ROUTER_PUBLISH, "v", "n"), 'a');
    rig_pass(10000);
    rig_break(1, 'a');
    rig_expect("send 1 to a; fence set on a; send 1 to a; "
               "fail 1 UNAVAILABLE in-doubt; fence set on a; cancel 1 on a");
    rig_pass(289000);
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(10999);
    rig_expect("");
    rig_pass(1);
    rig_expect("fence expired on a; cancel 1 on a; send 2 to a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_publish_waits_for_the_late_detach),
        RIG_TEST(an_unpublish_waits_for_the_late_attach_whatever_its_answer),
        RIG_TEST(only_the_opposite_on_the_same_volume_and_node_is_fenced),
        RIG_TEST(a_detach_from_all_nodes_fences_every_node),
        RIG_TEST(any_late_attach_fences_a_detach_from_all_nodes),
        RIG_TEST(a_fenced_call_gives_way_at_once),
        RIG_TEST(the_replicas_death_lifts_the_fence),
        RIG_TEST(a_late_refusal_lifts_the_fence),
        RIG_TEST(a_reset_does_not_lift_it_and_its_time_does),
        RIG_TEST(a_replays_fence_on_the_same_connection_stands_for_both),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
