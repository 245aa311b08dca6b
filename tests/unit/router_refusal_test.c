/* The repairs that refused attaches begin, and what those cost. */
#include "tests/unit/router_audit_rig.h"

RIG_CASE(a_node_id_within_a_longer_word_is_no_lead)
{
    static const char *const TEXTS[] = {"on n12",  "on xn1",  "on n1-b",  "on a-n1",
                                        "on n1.b", "on n1_b", "on n2 now"};
    audit_rig_start_unscheduled(1, 1);
    audit_rig.driver_is_blind = true;
    for (size_t i = 0; i < sizeof TEXTS / sizeof *TEXTS; i++) {
        refuse(publish_to_n2(), TEXTS[i]);
        assert_int_equal(audit_rig_view().repairs[AUDIT_NO_LEAD], i + 1);
    }
    refuse(publish_to_n2(), "not for n2: zones/a/n1.");
    assert_int_equal(mend(), 1);
}

RIG_CASE(no_repair_follows_an_attach_that_another_front_entered_meanwhile)
{
    audit_rig_start_unscheduled(1, 1);
    int call = publish_to_n2();
    other_runs(ROUTER_PUBLISH, "v", "n2");
    rig_pass(6000);
    refuse(call, "");
    assert_int_equal(mend(), 0);
    assert_int_equal(audit_rig_view().repairs[AUDIT_HELD_UP], 1);
    refuse(publish_to_n2(), "");
    assert_int_equal(mend(), 1);
}

RIG_CASE(no_repair_follows_an_attach_that_another_front_was_running)
{
    audit_rig_start_unscheduled(1, 1);
    uint64_t other = other_enters(ROUTER_PUBLISH, "v", "n2");
    rig_pass(6000);
    int call = publish_to_n2();
    other_strikes((struct router_id){OTHER_LIFE, other});
    rig_pass(2000);
    refuse(call, "");
    assert_int_equal(mend(), 0);
    assert_int_equal(audit_rig_view().repairs[AUDIT_HELD_UP], 1);
}

RIG_CASE(no_repair_follows_the_same_attach_if_word_of_it_comes_late)
{
    audit_rig_start_unscheduled(1, 1);
    rig_pass(100);
    other_runs(ROUTER_PUBLISH, "v", "n2");
    refuse(publish_to_n2(), "");
    assert_int_equal(mend(), 0);
    assert_int_equal(audit_rig_view().repairs[AUDIT_HELD_UP], 1);
    refuse(publish_to_n2(), "");
    assert_int_equal(mend(), 1);
}

RIG_CASE(no_repair_follows_the_same_attach_if_word_of_its_end_comes_late)
{
    audit_rig_start_unscheduled(1, 1);
    uint64_t other = other_enters(ROUTER_PUBLISH, "v", "n2");
    rig_pass(6000);
    other_strikes((struct router_id){OTHER_LIFE, other});
    refuse(publish_to_n2(), "");
    assert_int_equal(mend(), 0);
    assert_int_equal(audit_rig_view().repairs[AUDIT_HELD_UP], 1);
}

RIG_CASE(late_word_of_the_attach_that_dangles_delays_no_repair)
{
    audit_rig_start_unscheduled(1, 1);
    rig_pass(100);
    other_runs(ROUTER_PUBLISH, "v", "n1");
    refuse(publish_to_n2(), "");
    assert_int_equal(mend(), 1);
}

RIG_CASE(a_suspect_is_no_lead_once_the_attach_has_succeeded)
{
    audit_rig_start_unscheduled(1, 0);
    audit_rig.driver_is_blind = true;
    int call = rig_call(ROUTER_UNPUBLISH, "v", "n1");
    rig_pass(10);
    rig_answer(call, 'a', ROUTER_INTERNAL);
    rig_answer(publish_to_n2(), 'a', ROUTER_OK);
    refuse(publish_to_n2(), "");
    assert_int_equal(mend(), 0);
    assert_int_equal(audit_rig_view().repairs[AUDIT_NO_LEAD], 1);
}

static const struct cluster_claim WANTED = {.node = {(const uint8_t *)"n2", 2}, .is_pending = true};

static int start_attach(int volume)
{
    audit_rig_claim(volume, &WANTED);
    int call = rig_call(ROUTER_PUBLISH, (const char *)audit_rig.volumes[volume].id.data, "n2");
    rig_pass(10);
    rig_take_trace();
    return call;
}

static void refuse_as(int call, int code)
{
    rig_answer(call, 'a', code);
    rig_pass(10);
}

static void mend_after_a_listing_of(int milliseconds, bool is_nomad)
{
    audit_rig_start(1, 1, (struct audit_config){ROUTER_NEVER, AUDIT_REPAIR_CLUSTER, is_nomad});
    audit_rig.listing_takes = milliseconds;
    int call = start_attach(0);
    refuse_as(call, ROUTER_FAILED_PRECONDITION);
    audit_rig_pass(milliseconds + 100);
    assert_int_equal(mend(), 1);
    rig_answer(call, 'a', ROUTER_OK);
    rig_expect("answer 1 OK");
}

RIG_CASE(a_listing_may_take_11_seconds)
{
    mend_after_a_listing_of(11000, true);
}

RIG_CASE(a_listing_may_take_35_seconds)
{
    mend_after_a_listing_of(35000, false);
}

RIG_CASE(a_listing_that_outlasts_its_caller_serves_the_retry)
{
    audit_rig_start_unscheduled(1, 1);
    audit_rig.listing_takes = 35000;
    int call = start_attach(0);
    refuse_as(call, ROUTER_FAILED_PRECONDITION);
    audit_rig_pass(15000);
    rig_leave(call, false);
    audit_rig_pass(25000);
    assert_int_equal(mend(), 0);
    refuse_as(start_attach(0), ROUTER_FAILED_PRECONDITION);
    assert_int_equal(audit_rig.listings, 1);
    assert_int_equal(mend(), 1);
}

RIG_CASE(a_hundred_refusals_share_a_listing_and_two_readings)
{
    audit_rig_start_unscheduled(100, 100);
    audit_rig.listing_takes = audit_rig.reading_takes = 3000;
    for (int i = 0; i < 100; i++)
        refuse_as(start_attach(i), ROUTER_FAILED_PRECONDITION);
    audit_rig_pass(10000);
    assert_int_equal(audit_rig.listings, 1);
    assert_int_equal(mend(), 100);
    assert_in_range(audit_rig.partial_readings, 1, 2);
    assert_int_equal(audit_rig.whole_readings, 0);
}

RIG_CASE(a_reading_stops_once_its_callers_have_left)
{
    audit_rig_start_unscheduled(1, 1);
    audit_rig.reading_takes = 60000;
    int call = start_attach(0);
    refuse_as(call, ROUTER_FAILED_PRECONDITION);
    audit_rig_pass(20000);
    assert_int_equal(audit_rig.cancelled_readings, 0);
    rig_leave(call, false);
    audit_rig_pass(11000);
    assert_int_equal(audit_rig.cancelled_readings, 1);
    audit_rig_pass(60000);
    assert_int_equal(mend(), 0);
    assert_int_equal(audit_rig.partial_readings, 1);
}

RIG_CASE(fruitless_listings_come_twice_and_then_once_a_minute)
{
    audit_rig_start_unscheduled(100, 0);
    for (int i = 0; i < 60; i++)
        refuse_as(start_attach(i), ROUTER_RESOURCE_EXHAUSTED);
    assert_int_equal(audit_rig.listings, 2);
    rig_pass(60000);
    for (int i = 60; i < 100; i++)
        refuse_as(start_attach(i), ROUTER_RESOURCE_EXHAUSTED);
    assert_int_equal(audit_rig.listings, 3);
    assert_int_equal(audit_rig.refusals_answered, 100);
    assert_int_equal(audit_rig.partial_readings + audit_rig.whole_readings, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_node_id_within_a_longer_word_is_no_lead),
        RIG_TEST(no_repair_follows_an_attach_that_another_front_entered_meanwhile),
        RIG_TEST(no_repair_follows_an_attach_that_another_front_was_running),
        RIG_TEST(no_repair_follows_the_same_attach_if_word_of_it_comes_late),
        RIG_TEST(no_repair_follows_the_same_attach_if_word_of_its_end_comes_late),
        RIG_TEST(late_word_of_the_attach_that_dangles_delays_no_repair),
        RIG_TEST(a_suspect_is_no_lead_once_the_attach_has_succeeded),
        RIG_TEST(a_listing_may_take_11_seconds),
        RIG_TEST(a_listing_may_take_35_seconds),
        RIG_TEST(a_listing_that_outlasts_its_caller_serves_the_retry),
        RIG_TEST(a_hundred_refusals_share_a_listing_and_two_readings),
        RIG_TEST(a_reading_stops_once_its_callers_have_left),
        RIG_TEST(fruitless_listings_come_twice_and_then_once_a_minute),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
