/* A ledger that was lost may have had any detach, so every attach waits for the operator. */
#include "tests/unit/router_ledger_rig.h"

#define LOSS "unpublish ? (in doubt)"

static void lose_the_file(void)
{
    rig_start("a");
    router_note_loss(rig.router, rig.now);
    rig_expect("fence set on none");
}

RIG_CASE(a_loss_holds_every_attach_and_nothing_else)
{
    lose_the_file();
    rig_pass(3600000);
    assert_true(rig_fence().is_for_loss && rig_fence().is_in_the_way);
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_call(ROUTER_UNPUBLISH, "w", "n");
    rig_call(ROUTER_DELETE, "x", "");
    rig_create("name");
    rig_pass(30000);
    rig_expect("fence in the way on none; send 2 to a; send 3 to a; send 4 to a; "
               "fail 1 ABORTED fenced never-ran");
}

RIG_CASE(but_detaches_too_where_one_can_drop_another_disk)
{
    rig.config.has_traits = rig.config.traits.whole_node = true;
    lose_the_file();
    rig_call(ROUTER_UNPUBLISH, "w", "n");
    assert_int_equal(rig_wait(1), ROUTER_WAIT_FENCE);
}

RIG_CASE(only_its_own_name_lifts_it_however_many_losses_there_were)
{
    lose_the_file();
    router_note_loss(rig.router, rig.now);
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_call(ROUTER_PUBLISH, "w", "m");
    assert_int_equal(rig_unfence("v"), 0);
    rig_take_trace();
    assert_int_equal(rig_unfence("*"), 1);
    rig_expect("fence lifted on none; send 1 to a; send 2 to a");
}

RIG_CASE(a_given_timeout_ends_it_and_leaves_no_suspect)
{
    rig.config.all_fences_expire = true;
    lose_the_file();
    rig_pass(299000);
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_take_trace();
    rig_pass(1000);
    rig_expect("fence expired on none; send 1 to a");
    assert_string_equal(rig_suspects(), "");
}

RIG_CASE(no_detach_is_sent_to_finish_it)
{
    rig.config.has_traits = rig.config.traits.ordered = true;
    lose_the_file();
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(30000);
    rig_expect("fence in the way on none; fail 1 ABORTED fenced never-ran");
}

RIG_CASE(a_lost_record_is_rebuilt_with_that_fence_before_new_calls_go)
{
    store_start_rig("a");
    other_enters(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(5000);
    store_lose_record();
    rig_call(ROUTER_UNPUBLISH, "w", "n");
    rig_pass(2900);
    store_expect("unpublish v n; " LOSS);
    rig_expect("fence set on none");
    rig_pass(400);
    rig_expect("send 1 to a");
}

RIG_CASE(a_run_that_another_front_puts_back_as_running_is_let_go_again_and_settles)
{
    store_start_rig("a");
    int call = rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(10);
    rig_answer(call, 'a', ROUTER_INTERNAL);
    rig_pass(1000);
    store_lose_record();
    rig_pass(10000);
    other_puts_back(rig.sent_id);
    store_expect("unpublish v n; " LOSS);
    rig_pass(10000);
    store_expect(LOSS "; unpublish v n (let go)");
    rig_pass(120000);
    store_expect(LOSS);
}

RIG_CASE(no_record_is_no_loss_to_a_front_that_never_saw_one)
{
    store_start_rig("a");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(10);
    rig_expect("send 1 to a");
}

RIG_CASE(but_it_is_to_one_whose_earlier_life_did)
{
    store_prepare();
    rig_start("a");
    router_expect_record(rig.router);
    store_share();
    rig_pass(5000);
    store_expect(LOSS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_loss_holds_every_attach_and_nothing_else),
        RIG_TEST(but_detaches_too_where_one_can_drop_another_disk),
        RIG_TEST(only_its_own_name_lifts_it_however_many_losses_there_were),
        RIG_TEST(a_given_timeout_ends_it_and_leaves_no_suspect),
        RIG_TEST(no_detach_is_sent_to_finish_it),
        RIG_TEST(a_lost_record_is_rebuilt_with_that_fence_before_new_calls_go),
        RIG_TEST(a_run_that_another_front_puts_back_as_running_is_let_go_again_and_settles),
        RIG_TEST(no_record_is_no_loss_to_a_front_that_never_saw_one),
        RIG_TEST(but_it_is_to_one_whose_earlier_life_did),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
