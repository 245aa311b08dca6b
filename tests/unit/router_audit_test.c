/* What an audit finds, and what it cannot see. */
#include "tests/unit/router_audit_rig.h"

RIG_CASE(a_second_pass_rereads_only_what_is_new_and_keeps_the_rest)
{
    audit_rig_start(100, 2, (struct audit_config){ROUTER_NEVER, .mode = AUDIT_REPAIR_OFF});
    audit_and_mend();
    audit_rig.attached[50] = true;
    audit_and_mend();
    assert_int_equal(audit_rig.last_scope, 1);
    assert_int_equal(audit_rig_view().findings[AUDIT_DANGLING], 3);
    assert_int_equal(audit_rig_view().volumes, 100);
}

static const struct cluster_claim ON_N1 = {.node = {(const uint8_t *)"n1", 2}}, ON_ANY = {0},
                                  STALE = {.is_stale = true};

static void move_all_three(void)
{
    audit_rig_claim(0, &ON_N1);
    audit_rig_claim(1, &ON_ANY);
    audit_rig.attached[2] = false;
    audit_rig.attached[3] = true;
}

RIG_CASE(what_only_one_pass_finds_is_not_listed)
{
    audit_rig_start_unscheduled(4, 3);
    audit_rig.between_passes = move_all_three;
    audit_and_mend();
    assert_int_equal(audit_rig_view().findings[AUDIT_DANGLING], 0);
    assert_int_equal(audit_rig_view().unjudged, 1);
}

static void mend_driver(void)
{
    audit_rig.driver_fails = audit_rig.driver_is_blind = false;
}

RIG_CASE(a_second_pass_does_not_make_up_for_what_the_first_could_not_see)
{
    audit_rig_start_unscheduled(3, 0);
    audit_rig.between_passes = mend_driver;
    audit_rig.driver_fails = true;
    audit_rig_claim(0, &STALE);
    audit_and_mend();
    assert_string_equal(audit_rig_view().problem, "it failed");
    audit_rig.driver_is_blind = true;
    audit_rig_claim(1, &STALE);
    audit_and_mend();
    assert_null(audit_rig_view().problem);
    assert_true(audit_rig_view().driver_is_blind);
}

RIG_CASE(another_nodes_claim_does_not_replace_the_lead_of_a_multi_node_volume)
{
    audit_rig_start_unscheduled(1, 0);
    audit_rig.driver_is_blind = true;
    int call = rig_publish_shared("v", "n1");
    rig_pass(10);
    rig_answer(call, 'a', ROUTER_OK);
    rig_pass(10);
    struct cluster_claim claim = {.node = audit_rig.nodes[1].id, .is_attached = true};
    audit_rig.volumes[0].claims = &claim;
    audit_rig.volumes[0].claim_count = 1;
    assert_int_equal(audit_and_mend(), 0);
    assert_int_equal(audit_rig_view().findings[AUDIT_DANGLING], 1);
}

RIG_CASE(a_volume_that_the_list_leaves_out_is_not_missing)
{
    audit_rig_start_unscheduled(2, 0);
    static const struct cluster_claim ATTACHED = {.node = {(const uint8_t *)"n1", 2},
                                                  .is_attached = true};
    audit_rig_claim(0, &ATTACHED);
    audit_rig_claim(1, &ATTACHED);
    audit_rig.left_out[0] = true;
    audit_and_mend();
    assert_int_equal(audit_rig_view().findings[AUDIT_MISSING], 1);
    assert_int_equal(audit_rig_view().unlisted, 1);
}

RIG_CASE(an_audit_waits_for_a_slow_listing)
{
    audit_rig_start_unscheduled(1, 1);
    audit_rig.listing_takes = 35000;
    router_audit_now(rig.router, rig.now);
    audit_rig_pass(71000);
    assert_null(audit_rig_view().problem);
    assert_int_equal(audit_rig_view().findings[AUDIT_DANGLING], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_second_pass_rereads_only_what_is_new_and_keeps_the_rest),
        RIG_TEST(what_only_one_pass_finds_is_not_listed),
        RIG_TEST(a_second_pass_does_not_make_up_for_what_the_first_could_not_see),
        RIG_TEST(another_nodes_claim_does_not_replace_the_lead_of_a_multi_node_volume),
        RIG_TEST(a_volume_that_the_list_leaves_out_is_not_missing),
        RIG_TEST(an_audit_waits_for_a_slow_listing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
