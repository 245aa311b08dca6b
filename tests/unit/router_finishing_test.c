/* The detach that csimux sends by itself, so that an attach need not wait out the settle time. */
#include "tests/unit/router_ledger_rig.h"

static void keep_order(void)
{
    rig.config.has_traits = rig.config.traits.ordered = true;
}

/* Call 1 is the detach, and 2 the attach. */
static void attach_after_a_failed_detach(const char *from, const char *to)
{
    rig_start("a");
    rig_locate('a');
    rig_answer(rig_call(ROUTER_UNPUBLISH, "v", from), 'a', ROUTER_INTERNAL);
    rig_pass(5000);
    rig_expect("send 1 to a; fence set on a; answer 1 INTERNAL");
    rig_call(ROUTER_PUBLISH, "v", to);
}

static void begin_to_finish(void)
{
    keep_order();
    attach_after_a_failed_detach("n", "n");
    rig_expect("make 3, a detach from 'n' for 2; send 3 to a");
}

RIG_CASE(its_success_lets_the_attach_go)
{
    begin_to_finish();
    rig_answer(3, 'a', ROUTER_OK);
    rig_expect("fence lifted on none; send 2 to a");
    assert_int_equal(rig.proof, ROUTER_PROOF_SAME_CALL);
}

RIG_CASE(it_is_sent_each_second_while_the_driver_says_aborted)
{
    begin_to_finish();
    rig_answer(3, 'a', ROUTER_ABORTED);
    rig_take_trace();
    rig_pass(999);
    rig_expect("");
    rig_pass(1);
    rig_expect("make 4, a detach from 'n' for 2; send 4 to a");
    rig_answer(4, 'a', ROUTER_OK);
    rig_expect("fence lifted on none; send 2 to a");
}

RIG_CASE(a_detach_that_hears_aborted_holds_back_as_much_as_the_one_under_way)
{
    rig_start("a");
    rig_locate('a');
    struct router_request wide = rig_request(ROUTER_UNPUBLISH, "v", "n");
    wide.takes = true; /* as a repair's is entered */
    rig_answer(rig_submit(wide), 'a', ROUTER_INTERNAL);
    rig_pass(100000);
    rig_answer(rig_call(ROUTER_UNPUBLISH, "v", "n"), 'a', ROUTER_ABORTED);
    rig_pass(30000);
    assert_int_equal(rig_wait(rig_call(ROUTER_PUBLISH, "v", "m")), ROUTER_WAIT_FENCE);
}

static void expect_no_other(void)
{
    rig_take_trace();
    rig_pass(30000);
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(30000);
    rig_expect("fail 2 ABORTED fenced never-ran; fail 4 ABORTED fenced never-ran");
    rig_pass(62000);
    rig_expect("fence lifted on none");
}

RIG_CASE(none_follows_one_that_ends_with_no_verdict)
{
    begin_to_finish();
    rig_answer(3, 'a', ROUTER_INTERNAL);
    expect_no_other();
}

RIG_CASE(nor_one_that_is_refused_otherwise)
{
    begin_to_finish();
    rig_answer(3, 'a', ROUTER_PERMISSION_DENIED);
    expect_no_other();
}

RIG_CASE(nor_one_that_takes_its_driver_down)
{
    begin_to_finish();
    rig_add('b', 1);
    rig_pass(0);
    rig_kill('a');
    assert_int_equal(router_stats(rig.router)->replays, 0);
    expect_no_other();
}

RIG_CASE(an_attach_that_waits_behind_it_hears_of_the_fence_in_time)
{
    begin_to_finish();
    rig_pass(30000);
    rig_expect("fail 2 ABORTED fenced never-ran");
    rig_answer(3, 'a', ROUTER_OK);
    rig_expect("fence lifted on none");
}

RIG_CASE(it_names_the_node_that_the_first_detach_did)
{
    keep_order();
    rig.config.traits.whole_volume = true;
    attach_after_a_failed_detach("n", "m");
    rig_expect("make 3, a detach from 'n' for 2; send 3 to a");
}

RIG_CASE(or_every_node)
{
    keep_order();
    attach_after_a_failed_detach("", "m");
    rig_expect("make 3, a detach from '' for 2; send 3 to a");
}

RIG_CASE(none_is_sent_for_an_attach_that_does_not_wait)
{
    keep_order();
    attach_after_a_failed_detach("n", "m");
    rig_expect("send 2 to a");
}

RIG_CASE(nor_to_a_provider_that_keeps_no_order)
{
    attach_after_a_failed_detach("n", "n");
    rig_pass(30000);
    rig_expect("fail 2 ABORTED fenced never-ran");
}

RIG_CASE(nor_while_an_unknown_front_may_have_attached_the_volume)
{
    keep_order();
    rig.config.may_have_peers = true;
    attach_after_a_failed_detach("n", "n");
    rig_pass(30000);
    rig_expect("fail 2 ABORTED fenced never-ran");
}

RIG_CASE(nor_before_the_driver_has_let_go)
{
    keep_order();
    rig_start("ab");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_freeze('a');
    rig_answer(1, 'b', ROUTER_OK);
    rig_take_trace();
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(20000);
    rig_expect("fence in the way on a");
    rig_kill('a');
    rig_expect("fence let go on a; make 3, a detach from 'n' for 2; send 3 to b");
}

static void fail_a_detach_in_the_store(void)
{
    keep_order();
    rig.config.may_have_peers = true;
    store_start_rig("a");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(10);
    rig_answer(1, 'a', ROUTER_INTERNAL);
    rig_pass(5000);
    rig_take_trace();
}

RIG_CASE(in_the_store_it_is_entered_like_any_detach)
{
    fail_a_detach_in_the_store();
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(10);
    rig_expect("make 3, a detach from 'n' for 2; send 3 to a");
    assert_int_equal(store_count(ROUTER_RUN), 2);
    rig_answer(3, 'a', ROUTER_OK);
    rig_pass(10);
    rig_expect("fence lifted on none; send 2 to a");
    store_expect("publish v n");
}

/* While the record lacked it, another front may have attached the volume. */
RIG_CASE(none_is_sent_for_a_run_that_was_put_back)
{
    fail_a_detach_in_the_store();
    store_lose_run(rig.sent_id);
    rig_pass(5000);
    store_expect("unpublish v n (let go)");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(30000);
    rig_expect("fail 2 ABORTED fenced never-ran");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(its_success_lets_the_attach_go),
        RIG_TEST(it_is_sent_each_second_while_the_driver_says_aborted),
        RIG_TEST(a_detach_that_hears_aborted_holds_back_as_much_as_the_one_under_way),
        RIG_TEST(none_follows_one_that_ends_with_no_verdict),
        RIG_TEST(nor_one_that_is_refused_otherwise),
        RIG_TEST(nor_one_that_takes_its_driver_down),
        RIG_TEST(an_attach_that_waits_behind_it_hears_of_the_fence_in_time),
        RIG_TEST(it_names_the_node_that_the_first_detach_did),
        RIG_TEST(or_every_node),
        RIG_TEST(none_is_sent_for_an_attach_that_does_not_wait),
        RIG_TEST(nor_to_a_provider_that_keeps_no_order),
        RIG_TEST(nor_while_an_unknown_front_may_have_attached_the_volume),
        RIG_TEST(nor_before_the_driver_has_let_go),
        RIG_TEST(in_the_store_it_is_entered_like_any_detach),
        RIG_TEST(none_is_sent_for_a_run_that_was_put_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
