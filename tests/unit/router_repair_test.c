/* The repairs that audits begin: the counts and limits that the simulator cannot reach. */
#include "tests/unit/router_audit_rig.h"

RIG_CASE(a_repair_takes_two_audits_in_a_row)
{
    audit_rig_start_unscheduled(1, 1);
    assert_int_equal(audit_and_mend(), 0);
    assert_int_equal(audit_rig_view().findings[AUDIT_DANGLING], 1);
    audit_rig.attached[0] = false;
    assert_int_equal(audit_and_mend(), 0);
    audit_rig.attached[0] = true;
    assert_int_equal(audit_and_mend(), 0);
    assert_int_equal(audit_and_mend(), 1);
    assert_int_equal(audit_rig_view().repairs[AUDIT_MENDED], 1);
    assert_int_equal(audit_rig_view().findings[AUDIT_DANGLING], 0);
}

RIG_CASE(more_than_ten_and_a_tenth_are_too_many_to_repair)
{
    audit_rig_start_unscheduled(100, 11);
    for (int i = 0; i < 3; i++)
        assert_int_equal(audit_and_mend(), 0);
    assert_true(audit_rig_view().too_many);
    audit_rig.cluster.volume_count = 110;
    assert_int_equal(audit_and_mend(), 11);
    assert_false(audit_rig_view().too_many);
}

RIG_CASE(ten_are_never_too_many)
{
    audit_rig_start_unscheduled(10, 10);
    audit_and_mend();
    assert_int_equal(audit_and_mend(), 10);
}

RIG_CASE(thirty_repairs_go_at_once_and_then_one_in_two_seconds)
{
    audit_rig_start_unscheduled(VOLUMES, 50);
    audit_and_mend();
    assert_int_equal(audit_and_mend(), 30);
    assert_int_equal(audit_and_mend(), 0);
    rig_pass(2000);
    assert_int_equal(audit_and_mend(), 1);
}

RIG_CASE(detaches_that_always_fail_do_not_keep_the_rest_waiting)
{
    audit_rig_start_unscheduled(VOLUMES, 34);
    audit_rig.stuck = 30;
    audit_and_mend();
    assert_int_equal(audit_and_mend(), 30);
    rig_pass(8000);
    assert_int_equal(audit_and_mend(), 4);
    rig_pass(20000);
    assert_int_equal(audit_rig_view().repairs[AUDIT_MENDED], 4);
}

RIG_CASE(a_detach_that_keeps_failing_rests_ever_longer)
{
    audit_rig_start_unscheduled(1, 1);
    audit_rig.stuck = 1;
    audit_and_mend();
    for (unsigned rest = 1; rest <= 15; rest = 2 * rest + 1) {
        assert_int_equal(audit_and_mend(), 1);
        assert_int_equal(audit_rig.last_rest, rest);
        for (unsigned i = 0; i < rest; i++)
            assert_int_equal(audit_and_mend(), 0);
    }
}

RIG_CASE(repairs_share_the_listings_that_check_them)
{
    audit_rig_start_unscheduled(VOLUMES, 20);
    audit_and_mend();
    audit_rig.listings = 0;
    assert_int_equal(audit_and_mend(), 20);
    rig_pass(11000);
    assert_int_equal(audit_rig_view().repairs[AUDIT_MENDED], 20);
    assert_int_equal(audit_rig.listings, 1 + 3);
}

static void leave_an_attach_unfinished(enum audit_mode mode)
{
    audit_rig_start(2, 2,
                    (struct audit_config){60 * AUDIT_INTERVAL * ROUTER_MILLISECOND, .mode = mode});
    int call = rig_call(ROUTER_PUBLISH, "v", "n1");
    rig_pass(10);
    rig_answer(call, 'a', ROUTER_DEADLINE_EXCEEDED);
    call = rig_call(ROUTER_UNPUBLISH, "v", "n1");
    rig_pass(10);
    rig_answer(call, 'a', ROUTER_OK);
}

RIG_CASE(by_default_an_unfinished_attach_is_undone_once_it_has_settled_and_nothing_else_is)
{
    leave_an_attach_unfinished(AUDIT_REPAIR_UNFINISHED);
    rig_pass(119000);
    assert_int_equal(mend(), 0);
    rig_pass(3000);
    assert_int_equal(mend(), 1);
    for (int i = 0; i < 3; i++)
        assert_int_equal(audit_and_mend(), 0);
    assert_true(!audit_rig.attached[0] && audit_rig.attached[1]);
}

RIG_CASE(an_attach_that_settles_with_no_success_is_unfinished_too)
{
    audit_rig_start(1, 1, (struct audit_config){ROUTER_NEVER, .mode = AUDIT_REPAIR_UNFINISHED});
    int call = rig_call(ROUTER_PUBLISH, "v", "n1");
    rig_pass(10);
    rig_answer(call, 'a', ROUTER_DEADLINE_EXCEEDED);
    assert_int_equal(audit_and_mend(), 0);
    rig_pass(121000);
    assert_int_equal(audit_and_mend(), 1);
}

RIG_CASE(with_repair_off_not_even_that_is)
{
    leave_an_attach_unfinished(AUDIT_REPAIR_OFF);
    rig_pass(122000);
    for (int i = 0; i < 3; i++)
        assert_int_equal(audit_and_mend(), 0);
    assert_int_equal(audit_rig_view().findings[AUDIT_DANGLING], 2);
}

static void detach_by_hand(void)
{
    struct router_request request = rig_request(ROUTER_UNPUBLISH, "v", "n1");
    request.consent = (struct router_consent){rig.config.life, .as_of = rig.now};
    rig_submit(request);
    audit_rig_pass(500);
}

static void detach_by_hand_beside(const struct cluster_claim *claim)
{
    audit_rig_start_unscheduled(1, 1);
    audit_rig_claim(0, claim);
    detach_by_hand();
    rig_expect("");
}

RIG_CASE(an_operators_detach_goes_beside_a_claim_that_keeps_waiting_elsewhere)
{
    struct cluster_claim claim = {bytes_of_text("n2"), .is_pending = true, .is_in_use = true};
    detach_by_hand_beside(&claim);
    audit_rig_pass(1000);
    rig_expect("send 1 to a");
}

RIG_CASE(an_operators_detach_is_refused_if_that_claim_had_just_been_met)
{
    struct cluster_claim claim = {bytes_of_text("n2"), .is_pending = true, .is_in_use = true};
    detach_by_hand_beside(&claim);
    claim = (struct cluster_claim){claim.node, .is_attached = true, .is_in_use = true};
    audit_rig_pass(1000);
    rig_expect("fail 1 FAILED_PRECONDITION objected never-ran");
}

static void let_the_other_front_audit(void)
{
    for (int i = 0; i < 6; i++) {
        other_audits();
        audit_rig_pass(AUDIT_INTERVAL / 3);
    }
}

RIG_CASE(a_front_whose_refused_detach_cost_the_others_their_lead_audits_for_itself)
{
    audit_rig_start(
        1, 1, (struct audit_config){AUDIT_INTERVAL * ROUTER_MILLISECOND, .mode = AUDIT_REPAIR_OFF});
    audit_rig.driver_is_blind = true;
    other_runs(ROUTER_PUBLISH, "v", "n1");
    let_the_other_front_audit();
    assert_int_equal(audit_rig_view().audits, 0);

    struct cluster_claim claim = {bytes_of_text("n1"), .is_attached = true, .is_in_use = true};
    audit_rig_claim(0, &claim);
    detach_by_hand();
    rig_expect("fail 1 FAILED_PRECONDITION objected never-ran");
    audit_rig_claim(0, NULL);
    let_the_other_front_audit();
    assert_int_equal(audit_rig_view().audits, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_repair_takes_two_audits_in_a_row),
        RIG_TEST(more_than_ten_and_a_tenth_are_too_many_to_repair),
        RIG_TEST(ten_are_never_too_many),
        RIG_TEST(thirty_repairs_go_at_once_and_then_one_in_two_seconds),
        RIG_TEST(detaches_that_always_fail_do_not_keep_the_rest_waiting),
        RIG_TEST(a_detach_that_keeps_failing_rests_ever_longer),
        RIG_TEST(repairs_share_the_listings_that_check_them),
        RIG_TEST(by_default_an_unfinished_attach_is_undone_once_it_has_settled_and_nothing_else_is),
        RIG_TEST(an_attach_that_settles_with_no_success_is_unfinished_too),
        RIG_TEST(with_repair_off_not_even_that_is),
        RIG_TEST(an_operators_detach_goes_beside_a_claim_that_keeps_waiting_elsewhere),
        RIG_TEST(an_operators_detach_is_refused_if_that_claim_had_just_been_met),
        RIG_TEST(a_front_whose_refused_detach_cost_the_others_their_lead_audits_for_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
