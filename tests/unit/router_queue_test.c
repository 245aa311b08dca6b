/* One volume, one queue: order, sharing, deadlines and limits. */
#include "tests/unit/router_rig.h"

#include <stdio.h>
#include <string.h>

RIG_CASE(unpublish_publish_unpublish_are_three_calls_in_order)
{
    rig_start("a");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_expect("send 1 to a");
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect("answer 1 OK; send 2 to a");
    rig_answer(2, 'a', ROUTER_OK);
    rig_expect("answer 2 OK; send 3 to a");
}

RIG_CASE(other_volumes_key_spaces_and_unqueued_calls_do_not_wait)
{
    rig_start("a");
    rig_call(ROUTER_DELETE, "v", "");
    rig_call(ROUTER_MUTATE, "v", "");
    rig_call(ROUTER_MUTATE, "w", "");
    rig_call(ROUTER_READ, "v", "");
    rig_call(ROUTER_OPAQUE, "v", "");
    struct router_request named = rig_request(ROUTER_MUTATE, "v", "");
    named.key_space = 1;
    rig_submit(named);
    rig_expect("send 1 to a; send 3 to a; send 4 to a; send 5 to a; send 6 to a");
}

RIG_CASE(a_hundred_identical_unpublishes_share_one_call_and_nothing_is_cached)
{
    rig_start("a");
    char answers[2048] = "";
    for (int i = 1; i <= 100; i++) {
        rig_call(ROUTER_UNPUBLISH, "v", "n");
        size_t used = strlen(answers);
        snprintf(answers + used, sizeof answers - used, "%sanswer %d ABORTED", used ? "; " : "", i);
    }
    rig_expect("send 1 to a");
    rig_answer(1, 'a', ROUTER_ABORTED);
    rig_expect(answers);
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_expect("send 101 to a");
}

static void submit_unshared(enum router_kind kind, struct router_bytes volume,
                            struct router_bytes node, struct router_bytes fingerprint)
{
    size_t calls = router_stats(rig.router)->calls;
    rig_submit((struct router_request){
        .kind = kind, .volume = volume, .node = node, .fingerprint = fingerprint});
    assert_int_equal(router_stats(rig.router)->calls, calls + 1);
}

RIG_CASE(calls_that_differ_in_anything_are_not_shared)
{
    struct router_bytes x = {(const uint8_t *)"i\0x", 3}, y = {(const uint8_t *)"i\0y", 3},
                        none = {0};
    rig_start("a");
    submit_unshared(ROUTER_UNPUBLISH, y, x, none);
    submit_unshared(ROUTER_UNPUBLISH, x, x, none);
    submit_unshared(ROUTER_UNPUBLISH, x, y, none);
    submit_unshared(ROUTER_UNPUBLISH, x, none, none);
    submit_unshared(ROUTER_UNPUBLISH, x, none, x);
    submit_unshared(ROUTER_UNPUBLISH, x, none, y);
    submit_unshared(ROUTER_PUBLISH, x, x, none);
    submit_unshared(ROUTER_PUBLISH, x, x, y);
    submit_unshared(ROUTER_MUTATE, x, none, none);
    submit_unshared(ROUTER_MUTATE, x, none, none);
    rig_expect("send 1 to a; send 2 to a");
}

RIG_CASE(a_retry_joins_the_detach_that_outlived_its_caller)
{
    rig_start("a");
    rig_call_within(1000, ROUTER_UNPUBLISH, "v", "n");
    assert_int_equal(rig.sent_deadline, 120 * ROUTER_SECOND);
    rig_pass(1000);
    rig_expect("send 1 to a; fail 1 DEADLINE_EXCEEDED deadline");
    rig_call_within(1000, ROUTER_UNPUBLISH, "v", "n");
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect("answer 2 OK");
}

RIG_CASE(callers_that_share_keep_their_own_deadlines)
{
    rig_start("a");
    rig_call_within(5000, ROUTER_UNPUBLISH, "v", "n");
    rig_call_within(1000, ROUTER_UNPUBLISH, "v", "n");
    rig_pass(2000);
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect("send 1 to a; fail 2 DEADLINE_EXCEEDED deadline; answer 1 OK");
}

RIG_CASE(a_detach_comes_after_the_attach_whose_caller_left)
{
    rig_start("a");
    rig_leave(rig_call(ROUTER_PUBLISH, "v", "n"), true);
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(60000);
    rig_expect("send 1 to a");
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect("send 2 to a");
}

RIG_CASE(other_calls_carry_their_deadline_and_go_with_their_caller)
{
    rig_start("a");
    rig_call_within(7000, ROUTER_MUTATE, "v", "");
    assert_int_equal(rig.sent_deadline, 7 * ROUTER_SECOND);
    rig_call(ROUTER_DELETE, "v", "");
    rig_leave(1, true);
    rig_expect("send 1 to a; cancel 1 on a; send 2 to a");
}

RIG_CASE(an_attach_that_was_never_written_goes_with_its_caller)
{
    rig_start("a");
    rig.no_free_stream = true;
    rig_call_within(1000, ROUTER_PUBLISH, "v", "n");
    rig_call_within(500, ROUTER_PUBLISH, "v", "m");
    rig_pass(1000);
    rig_expect("send 1 to a; fail 2 DEADLINE_EXCEEDED deadline never-ran; "
               "fail 1 DEADLINE_EXCEEDED deadline never-ran; cancel 1 on a");
}

RIG_CASE(the_call_timeout_cancels_unless_the_first_deadline_is_later)
{
    rig_start("a");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_leave(rig_call_within(200000, ROUTER_PUBLISH, "w", "n"), true);
    rig_call(ROUTER_READ, "", "");
    rig_pass(119999);
    rig_expect("send 1 to a; send 2 to a; send 3 to a");
    rig_pass(1);
    rig_expect("fail 1 DEADLINE_EXCEEDED call-timeout; interrupt 1 on a; fence set on a");
    rig_pass(79999);
    rig_expect("fence lifted on a; cancel 1 on a");
    rig_pass(1);
    rig_expect("interrupt 2 on a; fence set on a");
}

static int create_within(int milliseconds)
{
    struct router_request request = rig_request(ROUTER_CREATE, "name", "");
    request.key_space = ROUTER_VOLUME_NAMES;
    request.deadline = rig.now + milliseconds * ROUTER_MILLISECOND;
    return rig_submit(request);
}

RIG_CASE(a_retry_joins_the_create_that_outlived_its_caller)
{
    rig_start("a");
    create_within(1000);
    assert_int_equal(rig.sent_deadline, 120 * ROUTER_SECOND);
    rig_pass(60000);
    rig_expect("send 1 to a; fail 1 DEADLINE_EXCEEDED deadline");
    create_within(1000);
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect("answer 2 OK");
}

RIG_CASE(a_create_with_no_deadline_runs_for_as_long_as_its_caller_waits)
{
    rig_start("a");
    rig_create("name");
    assert_true(rig.sent_deadline == ROUTER_NEVER);
    rig_pass(3600000);
    rig_expect("send 1 to a");
    rig_leave(1, true);
    rig_expect("interrupt 1 on a");
}

RIG_CASE(callers_past_the_limit_are_refused_at_once)
{
    rig.config.max_calls = 2;
    rig_start("a");
    for (int i = 0; i < 3; i++)
        rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_expect("send 1 to a; fail 3 UNAVAILABLE overloaded never-ran");
}

RIG_CASE(fences_and_calls_without_callers_count_but_a_retry_may_still_join)
{
    rig.config.max_calls = 2;
    rig_start("a");
    rig_leave(rig_call(ROUTER_UNPUBLISH, "v", "n"), true);
    rig_break(1, 'a');
    rig_take_trace();
    rig_call(ROUTER_READ, "", "");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect("fail 2 UNAVAILABLE overloaded never-ran; answer 3 OK");
}

RIG_CASE(shutting_down_answers_everyone_and_starts_nothing)
{
    rig_start("a");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    router_shut_down(rig.router, rig.now);
    rig_expect("send 1 to a; fail 1 UNAVAILABLE shutdown; cancel 1 on a; "
               "fail 2 UNAVAILABLE shutdown never-ran");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(unpublish_publish_unpublish_are_three_calls_in_order),
        RIG_TEST(other_volumes_key_spaces_and_unqueued_calls_do_not_wait),
        RIG_TEST(a_hundred_identical_unpublishes_share_one_call_and_nothing_is_cached),
        RIG_TEST(calls_that_differ_in_anything_are_not_shared),
        RIG_TEST(a_retry_joins_the_detach_that_outlived_its_caller),
        RIG_TEST(callers_that_share_keep_their_own_deadlines),
        RIG_TEST(a_detach_comes_after_the_attach_whose_caller_left),
        RIG_TEST(other_calls_carry_their_deadline_and_go_with_their_caller),
        RIG_TEST(an_attach_that_was_never_written_goes_with_its_caller),
        RIG_TEST(the_call_timeout_cancels_unless_the_first_deadline_is_later),
        RIG_TEST(a_retry_joins_the_create_that_outlived_its_caller),
        RIG_TEST(a_create_with_no_deadline_runs_for_as_long_as_its_caller_waits),
        RIG_TEST(callers_past_the_limit_are_refused_at_once),
        RIG_TEST(fences_and_calls_without_callers_count_but_a_retry_may_still_join),
        RIG_TEST(shutting_down_answers_everyone_and_starts_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
