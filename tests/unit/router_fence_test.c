/* Fences against a late detach or attach. */
#include "tests/unit/router_rig.h"

/* Call 1 ends well on b, while a may still wake and run it. */
static void fail_over_from_frozen(enum router_kind kind, const char *node)
{
    rig_start("ab");
    rig_call(kind, "v", node);
    rig_freeze('a');
    rig_answer(1, 'b', ROUTER_OK);
    rig_expect("send 1 to a; fence set on a; send 1 to b; answer 1 OK; interrupt 1 on a");
}

RIG_CASE(a_publish_waits_for_the_late_detach)
{
    fail_over_from_frozen(ROUTER_UNPUBLISH, "n");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(4999);
    rig_expect("");
    rig_pass(500);
    rig_expect("fence in the way on a");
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
    rig_expect("fence in the way on a");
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

RIG_CASE(the_replicas_death_lifts_an_attachs_fence)
{
    fail_over_from_frozen(ROUTER_PUBLISH, "n");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_kill('a');
    rig_expect("fence lifted on a; send 2 to b");
}

RIG_CASE(but_is_only_the_first_step_for_a_detachs)
{
    fail_over_from_frozen(ROUTER_UNPUBLISH, "n");
    rig_kill('a');
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(30000);
    rig_expect("fence let go on a; fail 2 ABORTED fenced never-ran");
}

RIG_CASE(a_late_refusal_lifts_the_fence)
{
    fail_over_from_frozen(ROUTER_UNPUBLISH, "n");
    rig_refuse(1, 'a');
    rig_expect("fence lifted on a");
}

RIG_CASE(time_alone_lifts_no_detachs_fence_and_the_operator_does)
{
    fail_over_from_frozen(ROUTER_UNPUBLISH, "n");
    rig_pass(3600000);
    assert_true(rig_fence().expires == ROUTER_NEVER && !rig_fence().is_in_the_way);
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(30000);
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_expect("fence in the way on a; fail 2 ABORTED fenced never-ran");
    assert_true(rig_fence().is_in_the_way);
    assert_int_equal(rig_unfence("v"), 1);
    rig_expect("fence lifted on a; cancel 1 on a; send 3 to b");
}

static void expect_expiry_after_five_minutes(enum router_kind late, enum router_kind opposite)
{
    fail_over_from_frozen(late, "n");
    rig_pass(299000);
    rig_call(opposite, "v", "n");
    rig_pass(999);
    rig_expect("");
    rig_pass(1);
    rig_expect("fence expired on a; cancel 1 on a; send 2 to b");
}

RIG_CASE(unless_a_timeout_was_given)
{
    rig.config.all_fences_expire = true;
    expect_expiry_after_five_minutes(ROUTER_UNPUBLISH, ROUTER_PUBLISH);
}

RIG_CASE(an_attachs_fence_expires_since_it_can_only_leak)
{
    expect_expiry_after_five_minutes(ROUTER_PUBLISH, ROUTER_UNPUBLISH);
}

RIG_CASE(but_not_where_it_could_take_the_disk)
{
    rig.config.fence_scope = ROUTER_SCOPE_VOLUME;
    fail_over_from_frozen(ROUTER_PUBLISH, "n");
    rig_pass(3600000);
    rig_call(ROUTER_PUBLISH, "v", "m");
    rig_expect("fence in the way on a");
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
        RIG_TEST(the_replicas_death_lifts_an_attachs_fence),
        RIG_TEST(but_is_only_the_first_step_for_a_detachs),
        RIG_TEST(a_late_refusal_lifts_the_fence),
        RIG_TEST(time_alone_lifts_no_detachs_fence_and_the_operator_does),
        RIG_TEST(unless_a_timeout_was_given),
        RIG_TEST(an_attachs_fence_expires_since_it_can_only_leak),
        RIG_TEST(but_not_where_it_could_take_the_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
