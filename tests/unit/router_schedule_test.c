/* When a front audits, and when it leaves that to another. */
#include "tests/unit/router_audit_rig.h"

static void start(int dangling, enum audit_mode mode)
{
    audit_rig_start(1, dangling,
                    (struct audit_config){AUDIT_INTERVAL * ROUTER_MILLISECOND, .mode = mode});
}

static uint64_t audits_while_another_front_audits(void)
{
    rig_pass(AUDIT_INTERVAL / 2 + 1000);
    assert_int_equal(audit_rig_view().audits, 1);
    for (int i = 0; i < 4; i++) {
        other_audits();
        rig_pass(AUDIT_INTERVAL);
    }
    return audit_rig_view().audits - 1;
}

RIG_CASE(one_front_audits_for_the_fleet_until_it_stops)
{
    start(0, AUDIT_REPAIR_CLUSTER);
    assert_int_equal(audits_while_another_front_audits(), 0);
    assert_true(audit_rig_view().is_elsewhere);
    rig_pass(AUDIT_INTERVAL * 3 / 4);
    assert_int_equal(audit_rig_view().audits, 2);
    assert_false(audit_rig_view().is_elsewhere);
}

RIG_CASE(a_front_does_not_give_way_between_its_two_audits)
{
    start(1, AUDIT_REPAIR_CLUSTER);
    rig_pass(AUDIT_INTERVAL / 2 + 1000);
    other_audits();
    rig_pass(AUDIT_INTERVAL);
    assert_int_equal(mend(), 1);
}

RIG_CASE(one_front_audits_for_the_fleet_if_the_driver_is_blind_too)
{
    start(0, AUDIT_REPAIR_UNFINISHED);
    audit_rig.driver_is_blind = true;
    assert_int_equal(audits_while_another_front_audits(), 0);
    assert_int_equal(audit_rig.whole_readings, 1);
}

static void let_another_audit(int times)
{
    for (int i = 0; i < times; i++) {
        other_audits();
        rig_pass(AUDIT_INTERVAL);
    }
}

RIG_CASE(a_front_that_joins_a_fleet_reads_nothing)
{
    start(0, AUDIT_REPAIR_UNFINISHED);
    audit_rig.driver_is_blind = true;
    let_another_audit(30);
    assert_int_equal(audit_rig.whole_readings, 0);
}

RIG_CASE(the_front_that_audits_reads_once_in_each_interval)
{
    start(0, AUDIT_REPAIR_UNFINISHED);
    audit_rig.driver_is_blind = true;
    rig_pass(30 * AUDIT_INTERVAL);
    assert_int_equal(audit_rig.whole_readings, 30);
    assert_int_equal(audit_rig.partial_readings, 0);
}

RIG_CASE(a_front_with_leads_of_its_own_checks_them_once_in_twelve_intervals)
{
    static const struct cluster_claim ON_N2 = {.node = {(const uint8_t *)"n2", 2},
                                               .is_attached = true};
    start(0, AUDIT_REPAIR_UNFINISHED);
    audit_rig.driver_is_blind = true;
    audit_rig_claim(0, &ON_N2);
    rig_answer(publish_to_n2(), 'a', ROUTER_OK);
    rig_pass(10);
    let_another_audit(3);
    assert_int_equal(audit_rig.whole_readings, 1);
    let_another_audit(24);
    assert_int_equal(audit_rig.whole_readings, 3);
}

RIG_CASE(late_word_of_an_earlier_audit_does_not_undo_one_just_made)
{
    start(1, AUDIT_REPAIR_UNFINISHED);
    rig_pass(100);
    other_audits();
    audit_and_mend();
    rig_pass(1000);
    assert_false(audit_rig_view().is_elsewhere);
    assert_int_equal(audit_rig_view().findings[AUDIT_DANGLING], 1);
}

RIG_CASE(an_audit_does_not_wait_long_for_a_store_that_is_down)
{
    start(0, AUDIT_REPAIR_UNFINISHED);
    store_rig.down = true;
    rig_pass(AUDIT_INTERVAL / 2 + 6000);
    assert_int_equal(audit_rig_view().audits, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(one_front_audits_for_the_fleet_until_it_stops),
        RIG_TEST(a_front_does_not_give_way_between_its_two_audits),
        RIG_TEST(one_front_audits_for_the_fleet_if_the_driver_is_blind_too),
        RIG_TEST(a_front_that_joins_a_fleet_reads_nothing),
        RIG_TEST(the_front_that_audits_reads_once_in_each_interval),
        RIG_TEST(a_front_with_leads_of_its_own_checks_them_once_in_twelve_intervals),
        RIG_TEST(late_word_of_an_earlier_audit_does_not_undo_one_just_made),
        RIG_TEST(an_audit_does_not_wait_long_for_a_store_that_is_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
