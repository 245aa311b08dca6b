/* A front that has served by itself moves its ledger into the store. */
#include "tests/unit/router_ledger_rig.h"

static void start_alone(const char *replicas)
{
    rig.config.may_have_peers = true;
    store_prepare();
    rig_start(replicas);
    for (const char *name = replicas; *name; name++)
        rig_locate(*name);
}

RIG_CASE(its_calls_fences_and_suspects_all_reach_the_record)
{
    start_alone("ab");
    rig_answer(rig_call(ROUTER_UNPUBLISH, "u", "n"), 'a', ROUTER_INTERNAL);
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_freeze('a');
    rig_answer(2, 'b', ROUTER_OK);
    rig_call(ROUTER_PUBLISH, "w", "n");
    assert_int_equal(router_store_view(rig.router, rig.now).reads, 0);
    rig_take_trace();
    store_share();
    store_expect("unpublish v n (in doubt); publish w n; unpublish u n (let go)");
    assert_int_equal(store_count(ROUTER_SUSPECT), 1);
    rig_answer(3, 'b', ROUTER_OK);
    rig_pass(10);
    rig_expect("answer 3 OK");
    store_expect("unpublish v n (in doubt); unpublish u n (let go)");
}

RIG_CASE(a_call_that_was_not_yet_written_is_entered_first)
{
    start_alone("a");
    rig.no_free_stream = true;
    rig_call(ROUTER_PUBLISH, "v", "n");
    store_rig.frozen = true;
    store_share();
    rig.no_free_stream = false;
    rig_pass(500);
    rig_expect("send 1 to a; cancel 1 on a");
    store_rig.frozen = false;
    rig_pass(10);
    rig_expect("send 1 to a");
    store_expect("publish v n");
}

RIG_CASE(a_call_that_was_waiting_meets_the_other_fronts_fences)
{
    start_alone("a");
    rig_kill('a');
    rig_call(ROUTER_PUBLISH, "v", "n");
    store_make_record();
    other_enters(ROUTER_UNPUBLISH, "v", "n");
    store_share();
    rig_revive('a');
    rig_pass(60000);
    assert_int_equal(rig.sent_to, 0);
    assert_int_equal(router_stats(rig.router)->calls, 0);
    store_expect("unpublish v n");
}

RIG_CASE(a_fence_keeps_the_time_that_it_has_had_to_settle)
{
    start_alone("a");
    rig_answer(rig_call(ROUTER_UNPUBLISH, "v", "n"), 'a', ROUTER_INTERNAL);
    rig_pass(100000);
    store_share();
    rig_pass(19000);
    store_expect("unpublish v n (let go)");
    rig_pass(1000);
    store_expect("");
}

/* Another front may have attached the volume while the record did not have this detach. */
RIG_CASE(a_detach_from_before_is_not_finished)
{
    rig.config.has_traits = rig.config.traits.ordered = true;
    start_alone("a");
    rig_answer(rig_call(ROUTER_UNPUBLISH, "v", "n"), 'a', ROUTER_INTERNAL);
    store_share();
    rig_take_trace();
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(30000);
    rig_expect("fail 2 ABORTED fenced never-ran");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(its_calls_fences_and_suspects_all_reach_the_record),
        RIG_TEST(a_call_that_was_not_yet_written_is_entered_first),
        RIG_TEST(a_call_that_was_waiting_meets_the_other_fronts_fences),
        RIG_TEST(a_fence_keeps_the_time_that_it_has_had_to_settle),
        RIG_TEST(a_detach_from_before_is_not_finished),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
