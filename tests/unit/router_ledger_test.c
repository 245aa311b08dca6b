/* The ledger: what a front does about calls that other fronts, or its earlier lives, have sent. */
#include "tests/unit/router_ledger_rig.h"

#include <string.h>

static void answer_create(int call, char replica, const char *id)
{
    rig_end(call, replica,
            (struct router_result){ROUTER_END_ANSWERED, .created = bytes_of_text(id)});
}

RIG_CASE(an_attempt_is_entered_before_it_is_sent_and_struck_when_it_is_over)
{
    store_start_rig("a");
    store_rig.frozen = true;
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(500);
    rig_expect("");
    store_rig.frozen = false;
    rig_pass(0);
    rig_expect("send 1 to a");
    store_expect("publish v n");
    rig_answer(1, 'a', ROUTER_OK);
    rig_pass(2);
    store_expect("");
}

RIG_CASE(a_strike_waits_a_moment_and_shares_the_next_calls_write)
{
    store_start_rig("a");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(100);
    rig_answer(1, 'a', ROUTER_OK);
    rig_pass(1);
    store_expect("publish v n");
    uint64_t writes = router_store_view(rig.router, rig.now).writes;
    rig_call(ROUTER_PUBLISH, "w", "n");
    rig_pass(100);
    store_expect("publish w n");
    assert_int_equal(router_store_view(rig.router, rig.now).writes, writes + 1);
    rig_expect("send 1 to a; answer 1 OK; send 2 to a");
}

RIG_CASE(without_the_store_only_reads_go_and_work_resumes_by_itself)
{
    store_start_rig("a");
    store_rig.down = true;
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_call(ROUTER_READ, "", "");
    rig_pass(31000);
    rig_expect("send 2 to a; fail 1 UNAVAILABLE no-store never-ran");
    rig_call(ROUTER_PUBLISH, "v", "n");
    store_rig.down = false;
    rig_pass(1100);
    rig_expect("send 3 to a");
}

RIG_CASE(another_fronts_entry_fences_its_opposite_until_it_is_struck)
{
    store_start_rig("a");
    uint64_t detach = other_enters(ROUTER_UNPUBLISH, "v", "n");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(1000);
    rig_expect("");
    other_strikes((struct router_id){OTHER_LIFE, detach});
    rig_pass(200);
    rig_expect("send 1 to a");
}

RIG_CASE(a_call_that_follows_another_fronts_is_not_stale)
{
    store_start_rig("a");
    other_runs(ROUTER_PUBLISH, "v", "n");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(10);
    rig_expect("send 1 to a");
}

RIG_CASE(a_detach_is_stale_if_another_front_has_just_had_it_and_then_an_attach)
{
    store_start_rig("a");
    other_runs(ROUTER_UNPUBLISH, "v", "n");
    other_runs(ROUTER_PUBLISH, "v", "n");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(10);
    rig_expect("fail 1 ABORTED stale never-ran");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(10);
    store_expect("unpublish v n");
}

RIG_CASE(a_held_call_is_stale_once_another_front_sends_its_opposite)
{
    store_start_rig("a");
    rig_kill('a');
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(1000);
    other_runs(ROUTER_PUBLISH, "v", "n");
    rig_revive('a');
    rig_expect("fail 1 ABORTED stale never-ran");
}

RIG_CASE(a_call_read_just_after_a_pause_counts_as_older_than_the_pause)
{
    store_start_rig("a");
    other_runs(ROUTER_PUBLISH, "v", "n");
    rig.now += 500 * ROUTER_MILLISECOND;
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(10);
    rig_expect("fail 1 ABORTED stale never-ran");
}

RIG_CASE(a_pod_that_has_ended_has_let_go_and_one_that_is_unknown_has_not)
{
    store_start_rig("a");
    strcpy(store_rig.others.at.place, "pod");
    store_rig.pod = ROUTER_PLACE_GONE; /* but never seen */
    other_enters(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(10000);
    store_rig.pod = ROUTER_PLACE_UNKNOWN;
    rig_pass(10000);
    store_expect("unpublish v n");
    store_rig.pod = ROUTER_PLACE_ENDED;
    rig_pass(2000);
    store_expect("unpublish v n (let go)");
    rig_pass(120000);
    store_expect("");
}

RIG_CASE(a_fence_that_the_record_merely_lacks_is_put_back)
{
    store_start_rig("a");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(10);
    rig_freeze('a');
    rig_break(1, 'a');
    rig_pass(10);
    store_lose_run(rig.sent_id);
    rig_pass(1100);
    store_expect("unpublish v n (in doubt)");
    rig_take_trace();
    other_strikes(rig.sent_id);
    rig_pass(1100);
    store_expect("");
    rig_expect("fence lifted on a; cancel 1 on a");
}

RIG_CASE(a_close_that_meets_a_conflict_is_not_forgotten)
{
    store_start_rig("a");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(10);
    rig_answer(1, 'a', ROUTER_OK);
    store_rig.frozen = true;
    rig_pass(10);
    other_runs(ROUTER_PUBLISH, "w", "n");
    store_rig.frozen = false;
    while (router_store_view(rig.router, rig.now).unsaved)
        rig_pass(1);
    assert_int_equal(router_store_view(rig.router, rig.now).conflicts, 1);
    store_expect("");
}

RIG_CASE(a_fronts_own_write_makes_none_of_its_calls_stale_though_its_answer_was_lost)
{
    store_start_rig("a");
    rig_kill('a');
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(1000);
    store_rig.answers_to_lose = 1;
    rig_revive('a');
    rig_pass(1000);
    store_expect("publish v n");
    rig_answer(1, 'a', ROUTER_OK);
    rig_pass(10);
    rig_expect("send 1 to a; answer 1 OK; send 2 to a");
}

RIG_CASE(a_write_whose_answer_was_lost_does_not_hide_another_fronts_entry_in_its_row)
{
    store_start_rig("a");
    rig_kill('a');
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(1000);
    store_rig.answers_to_lose = 1;
    rig_replica('a')->manner = RIG_READY;
    while (store_rig.answers_to_lose)
        rig_pass(1);
    rig_leave(1, true);
    store_rig.refuses_writes = true;
    rig_pass(1000);
    other_runs(ROUTER_PUBLISH, "v", "n");
    store_rig.refuses_writes = false;
    rig_pass(3000);
    rig_expect("fail 2 ABORTED stale never-ran");
}

RIG_CASE(an_older_record_is_written_only_for_a_call)
{
    rig.config.all_fences_expire = true;
    store_start_rig("a");
    store_rig.others.fence_timeout = ROUTER_SECOND;
    other_enters(ROUTER_UNPUBLISH, "v", "n");
    store_make_older();
    rig_pass(60000);
    assert_int_equal(router_stats(rig.router)->fences_expired, 1);
    assert_true(store_is_older() && !router_store_view(rig.router, rig.now).unsaved);
    rig_call(ROUTER_PUBLISH, "w", "n");
    rig_pass(10);
    assert_false(store_is_older());
    store_expect("publish w n");
    assert_int_equal(store_count(ROUTER_SUSPECT), 1);
}

RIG_CASE(a_creates_id_fences_the_delete_for_a_create_that_this_front_had_not_seen)
{
    store_start_rig("a");
    rig_create("name");
    rig_pass(10);
    other_enters(ROUTER_CREATE, "name", "");
    answer_create(1, 'a', "disk");
    rig_pass(10);
    store_expect("create name disk");
    rig_call(ROUTER_DELETE, "disk", "");
    rig_pass(1000);
    rig_expect("send 1 to a; answer 1 OK");
}

RIG_CASE(a_creates_id_that_comes_during_the_deletes_write_still_fences_it)
{
    store_start_rig("a");
    rig_create("name");
    rig_pass(10);
    other_enters(ROUTER_CREATE, "name", "");
    rig_call(ROUTER_DELETE, "disk", "");
    rig_pass(1500); /* it waits 2 s for an id */
    store_rig.freezes_at_a_write = true;
    rig_pass(1000);
    assert_true(store_rig.frozen);
    answer_create(1, 'a', "disk");
    store_rig.frozen = false;
    rig_pass(1000);
    rig_expect("send 1 to a; answer 1 OK; send 2 to a; cancel 2 on a; fence set on none");
}

RIG_CASE(a_delete_waits_until_the_record_has_lost_the_fence_that_was_lifted_here)
{
    store_start_rig("a");
    uint64_t number = other_enters(ROUTER_CREATE, "name", "disk");
    rig_pass(5000);
    rig_call(ROUTER_DELETE, "disk", "");
    struct router_question question = {
        .id = {OTHER_LIFE, number},
        .key = router_key_of(ROUTER_CREATE, bytes_of_text("name"), bytes_of_text("")),
        .has_settled = true};
    store_rig.refuses_writes = true;
    router_exporter_vouched(rig.router, rig.now, &question);
    rig_pass(1000);
    rig_expect("");
    store_rig.refuses_writes = false;
    rig_pass(2000);
    rig_expect("send 1 to a");
}

RIG_CASE(a_fence_has_its_pod_asked_about_at_once_though_the_last_question_failed)
{
    store_start_rig("a");
    store_rig.pod = ROUTER_PLACE_UNKNOWN;
    router_replica_located(rig.router, rig_replica('a')->handle,
                           &(struct router_location){.place = "pod"});
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(1000);
    store_rig.pod = ROUTER_PLACE_ENDED;
    rig_freeze('a');
    rig_break(1, 'a');
    rig_pass(2000);
    store_expect("unpublish v n (let go)");
}

RIG_CASE(a_running_create_is_left_to_its_front_while_another_lacks_the_id)
{
    store_start_rig("a");
    strcpy(store_rig.others.at.place, "pod");
    store_rig.pod = ROUTER_PLACE_ENDED;
    other_enters(ROUTER_CREATE, "name", "");
    other_enters(ROUTER_CREATE, "name", "");
    rig_call(ROUTER_DELETE, "disk", "");
    rig_pass(1900);
    rig_expect("");
    rig_pass(400);
    rig_expect("send 1 to a");
}

RIG_CASE(an_entry_from_the_file_is_a_fence)
{
    rig_start("a");
    struct router_item run = {
        ROUTER_RUN, router_key_of(ROUTER_UNPUBLISH, bytes_of_text("v"), bytes_of_text("n")),
        .route = &(struct router_route){.front = OTHER_LIFE}, .number = 1};
    router_restore(rig.router, rig.now, &(struct router_record){.items = &run, .item_count = 1});
    router_restore(rig.router, rig.now, NULL);
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(30000);
    rig_expect("fence set on none; fence in the way on none; fail 1 ABORTED fenced never-ran");
}

static void restore_two_creates(bool second_is_in_doubt)
{
    struct router_key key = router_key_of(ROUTER_CREATE, bytes_of_text("name"), bytes_of_text(""));
    const struct router_route route = {.front = OTHER_LIFE};
    const struct router_item runs[] = {
        {ROUTER_RUN, key, .route = &route, .number = 1, .in_doubt = true},
        {ROUTER_RUN, key, .route = &route, .number = 2, .in_doubt = second_is_in_doubt}};
    rig_start("a");
    router_restore(rig.router, rig.now, &(struct router_record){.items = runs, .item_count = 2});
    router_restore(rig.router, rig.now, NULL);
    rig_call(ROUTER_DELETE, "any", "");
}

RIG_CASE(a_create_that_may_have_been_answered_unsaved_fences_every_delete)
{
    restore_two_creates(false);
    rig_expect("fence set on none; fence set on none");
    assert_int_equal(rig_unfence("any"), 0);
    assert_int_equal(router_stats(rig.router)->held, 1);
    assert_int_equal(rig_unfence("*"), 2);
    assert_int_equal(router_stats(rig.router)->held, 0);
}

RIG_CASE(creates_that_were_all_in_doubt_fence_no_delete)
{
    restore_two_creates(true);
    rig_expect("send 1 to a");
}

static struct router_request relayed_detach(uint64_t number)
{
    struct router_request request = rig_request(ROUTER_UNPUBLISH, "v", "n");
    request.relayed = true;
    request.ticket = (struct router_ticket){{OTHER_LIFE, number}, .exporter = rig.config.life};
    return request;
}

static int relay_detach(uint64_t number)
{
    return rig_submit(relayed_detach(number));
}

static bool vouches_for_detach(uint64_t number)
{
    struct router_question question = {
        {OTHER_LIFE, number},
        .key = router_key_of(ROUTER_UNPUBLISH, bytes_of_text("v"), bytes_of_text("n"))};
    return router_vouch(rig.router, rig.config.life, &question);
}

RIG_CASE(an_exporter_refuses_what_it_has_vouched_for)
{
    rig_start("a");
    assert_true(vouches_for_detach(1));
    relay_detach(1);
    relay_detach(2);
    rig_expect("fail 1 UNAVAILABLE barred never-ran; send 2 to a");
    assert_false(vouches_for_detach(2));
    rig_answer(2, 'a', ROUTER_OK);
    assert_true(vouches_for_detach(2));
}

static void leave_a_relayed_detach_on_a_frozen_driver(void)
{
    rig_start("a");
    relay_detach(1);
    rig_freeze('a');
    rig_leave(1, true);
    rig_take_trace();
    rig_pass(300000);
}

RIG_CASE(an_exporter_keeps_a_relayed_fence_and_vouches_once_the_driver_wakes)
{
    leave_a_relayed_detach_on_a_frozen_driver();
    rig_expect("");
    assert_false(vouches_for_detach(1));
    rig_revive('a');
    rig_pass(1000);
    assert_true(vouches_for_detach(1));
}

RIG_CASE(a_driver_that_thaws_for_an_instant_at_a_time_has_not_woken)
{
    leave_a_relayed_detach_on_a_frozen_driver();
    for (int i = 0; i < 3; i++) {
        rig_thaw_for_an_instant('a');
        rig_pass(10000);
    }
    assert_false(vouches_for_detach(1));
}

static bool has_settled_once_aborted(bool follows_its_like)
{
    rig_start("a");
    struct router_request request = relayed_detach(1);
    request.ticket.follows_its_like = follows_its_like;
    rig_submit(request);
    rig_answer(1, 'a', ROUTER_ABORTED);
    struct router_question question = {
        {OTHER_LIFE, 1},
        .key = router_key_of(ROUTER_UNPUBLISH, bytes_of_text("v"), bytes_of_text("n"))};
    assert_true(router_vouch(rig.router, rig.config.life, &question));
    return question.has_settled;
}

RIG_CASE(an_exporter_remembers_that_a_detach_was_aborted_for_a_front_that_never_heard)
{
    assert_false(has_settled_once_aborted(true));
}

RIG_CASE(an_exporter_keeps_no_fence_for_a_detach_that_only_met_the_drivers_lock)
{
    assert_true(has_settled_once_aborted(false));
}

RIG_CASE(an_exporter_does_not_vouch_for_a_call_once_a_given_timeout_has_ended_its_fence)
{
    rig.config.all_fences_expire = true;
    leave_a_relayed_detach_on_a_frozen_driver();
    rig_expect("fence expired on a; cancel 1 on a");
    assert_false(vouches_for_detach(1));
}

RIG_CASE(an_exporter_does_not_vouch_for_a_call_that_it_timed_out)
{
    rig_start("a");
    rig_leave(relay_detach(1), false);
    rig_pass(120000);
    rig_expect("send 1 to a; interrupt 1 on a; fence set on a");
    assert_false(vouches_for_detach(1));
}

RIG_CASE(an_exporter_does_not_vouch_for_a_shared_call_that_another_front_cancelled)
{
    rig_start("a");
    rig_leave(relay_detach(1), false);
    rig_leave(relay_detach(2), true);
    rig_expect("send 1 to a; interrupt 1 on a; fence set on a");
    assert_false(vouches_for_detach(1));
}

RIG_CASE(an_exporters_own_success_leaves_the_entries_of_calls_that_may_be_in_its_queue)
{
    store_start_rig("a");
    store_rig.others.at = (struct router_location){.key = 'a', .exporter = rig.config.life};
    other_enters(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(10000);
    rig_answer(relay_detach(2), 'a', ROUTER_OK);
    rig_pass(1000);
    store_expect("unpublish v n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(an_attempt_is_entered_before_it_is_sent_and_struck_when_it_is_over),
        RIG_TEST(a_strike_waits_a_moment_and_shares_the_next_calls_write),
        RIG_TEST(without_the_store_only_reads_go_and_work_resumes_by_itself),
        RIG_TEST(another_fronts_entry_fences_its_opposite_until_it_is_struck),
        RIG_TEST(a_call_that_follows_another_fronts_is_not_stale),
        RIG_TEST(a_detach_is_stale_if_another_front_has_just_had_it_and_then_an_attach),
        RIG_TEST(a_held_call_is_stale_once_another_front_sends_its_opposite),
        RIG_TEST(a_call_read_just_after_a_pause_counts_as_older_than_the_pause),
        RIG_TEST(a_pod_that_has_ended_has_let_go_and_one_that_is_unknown_has_not),
        RIG_TEST(a_fence_that_the_record_merely_lacks_is_put_back),
        RIG_TEST(a_close_that_meets_a_conflict_is_not_forgotten),
        RIG_TEST(a_fronts_own_write_makes_none_of_its_calls_stale_though_its_answer_was_lost),
        RIG_TEST(a_write_whose_answer_was_lost_does_not_hide_another_fronts_entry_in_its_row),
        RIG_TEST(an_older_record_is_written_only_for_a_call),
        RIG_TEST(a_creates_id_fences_the_delete_for_a_create_that_this_front_had_not_seen),
        RIG_TEST(a_creates_id_that_comes_during_the_deletes_write_still_fences_it),
        RIG_TEST(a_delete_waits_until_the_record_has_lost_the_fence_that_was_lifted_here),
        RIG_TEST(a_fence_has_its_pod_asked_about_at_once_though_the_last_question_failed),
        RIG_TEST(a_running_create_is_left_to_its_front_while_another_lacks_the_id),
        RIG_TEST(an_entry_from_the_file_is_a_fence),
        RIG_TEST(a_create_that_may_have_been_answered_unsaved_fences_every_delete),
        RIG_TEST(creates_that_were_all_in_doubt_fence_no_delete),
        RIG_TEST(an_exporter_refuses_what_it_has_vouched_for),
        RIG_TEST(an_exporter_keeps_a_relayed_fence_and_vouches_once_the_driver_wakes),
        RIG_TEST(a_driver_that_thaws_for_an_instant_at_a_time_has_not_woken),
        RIG_TEST(an_exporter_remembers_that_a_detach_was_aborted_for_a_front_that_never_heard),
        RIG_TEST(an_exporter_keeps_no_fence_for_a_detach_that_only_met_the_drivers_lock),
        RIG_TEST(an_exporter_does_not_vouch_for_a_call_once_a_given_timeout_has_ended_its_fence),
        RIG_TEST(an_exporter_does_not_vouch_for_a_call_that_it_timed_out),
        RIG_TEST(an_exporter_does_not_vouch_for_a_shared_call_that_another_front_cancelled),
        RIG_TEST(an_exporters_own_success_leaves_the_entries_of_calls_that_may_be_in_its_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
