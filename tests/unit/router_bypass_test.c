/* The signs of being bypassed, and what must not be taken for one. */
#include "tests/unit/router_audit_rig.h"

enum {
    MINUTE = 60000,
    STORE_POLL = 5100
};

#define TEXT(text)                                                                                 \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }
static const struct cluster_claim ON_N1 = {TEXT("n1"), TEXT("one"), .is_attached = true};
static const struct cluster_claim ON_N2 = {TEXT("n2"), TEXT("two"), .is_attached = true};
static const struct cluster_claim WANTED_ON_N2 = {TEXT("n2"), TEXT("two"), .is_pending = true};

static enum router_bypass sign_if_sidecar_seen_at(router_time time)
{
    return router_bypass(rig.router, rig.now, &(struct router_setting){time, true});
}

static enum router_bypass sign(void)
{
    return sign_if_sidecar_seen_at(ROUTER_NEVER);
}

RIG_CASE(a_sidecar_is_missed_after_90_seconds)
{
    rig_start("a");
    rig_pass(5 * MINUTE);
    router_time left = rig.now;
    rig_pass(89000);
    assert_int_equal(sign_if_sidecar_seen_at(left), ROUTER_NOT_BYPASSED);
    rig_pass(1000);
    assert_int_equal(sign_if_sidecar_seen_at(left), ROUTER_NO_SIDECAR);
    assert_int_equal(sign(), ROUTER_NOT_BYPASSED);
}

RIG_CASE(an_outage_restarts_the_wait_for_a_sidecar_and_a_failover_does_not)
{
    rig_start("ab");
    router_time left = rig.now;
    rig_pass(2 * MINUTE);
    rig_kill('a');
    assert_int_equal(sign_if_sidecar_seen_at(left), ROUTER_NO_SIDECAR);
    rig_kill('b');
    assert_int_equal(sign_if_sidecar_seen_at(left), ROUTER_NOT_BYPASSED);
    rig_revive('a');
    rig_pass(80000);
    assert_int_equal(sign_if_sidecar_seen_at(left), ROUTER_NOT_BYPASSED);
    rig_pass(10000);
    assert_int_equal(sign_if_sidecar_seen_at(left), ROUTER_NO_SIDECAR);
}

static void read_cluster(void)
{
    router_audit_now(rig.router, rig.now);
    audit_rig_pass(audit_rig.reading_takes + 10);
}

static void start_at_minute(int minute, const struct cluster_claim *claim)
{
    audit_rig_start(2, 0, (struct audit_config){ROUTER_NEVER, .mode = AUDIT_REPAIR_OFF});
    audit_rig.driver_is_blind = true;
    rig_pass(minute * MINUTE);
    audit_rig_claim(0, claim);
    read_cluster();
}

static void start(const struct cluster_claim *claim)
{
    start_at_minute(10, claim);
}

static enum router_bypass sign_after(const struct cluster_claim *claim)
{
    audit_rig_claim(0, claim);
    read_cluster();
    rig_pass(STORE_POLL);
    return sign();
}

RIG_CASE(a_move_with_no_call_shows_for_an_hour_from_the_last)
{
    start(&ON_N1);
    assert_int_equal(sign_after(&ON_N2), ROUTER_NO_CALLS);
    rig_pass(30 * MINUTE);
    assert_int_equal(sign_after(&ON_N1), ROUTER_NO_CALLS);
    rig_pass(59 * MINUTE);
    assert_int_equal(sign_after(&ON_N1), ROUTER_NO_CALLS);
    rig_pass(MINUTE);
    assert_int_equal(sign(), ROUTER_NOT_BYPASSED);
}

RIG_CASE(a_call_through_this_front_ends_it_at_once_but_not_an_operators)
{
    start(NULL);
    assert_int_equal(sign_after(&ON_N2), ROUTER_NO_CALLS);
    struct router_request by_hand = rig_request(ROUTER_UNPUBLISH, "v1", "n1");
    by_hand.consent.life = rig.config.life;
    rig_submit(by_hand);
    rig_call(ROUTER_READ, "", "");
    assert_int_equal(sign(), ROUTER_NO_CALLS);
    rig_call(ROUTER_UNPUBLISH, "v", "n2");
    assert_int_equal(sign(), ROUTER_NOT_BYPASSED);
}

RIG_CASE(a_call_through_another_front_ends_it)
{
    start(NULL);
    assert_int_equal(sign_after(&ON_N2), ROUTER_NO_CALLS);
    other_runs(ROUTER_PUBLISH, "v1", "n1");
    rig_pass(STORE_POLL);
    assert_int_equal(sign(), ROUTER_NOT_BYPASSED);
}

RIG_CASE(another_fronts_call_that_has_yet_to_be_read_raises_nothing)
{
    start(NULL);
    rig_pass(MINUTE);
    store_rig.down = true;
    other_runs(ROUTER_PUBLISH, "v", "n2");
    assert_int_equal(sign_after(&ON_N2), ROUTER_NOT_BYPASSED);
    store_rig.down = false;
    rig_pass(STORE_POLL);
    assert_int_equal(sign(), ROUTER_NOT_BYPASSED);
}

RIG_CASE(a_call_during_the_first_reading_counts)
{
    start(NULL);
    audit_rig.reading_takes = 3000;
    router_audit_now(rig.router, rig.now);
    audit_rig_pass(1000);
    rig_answer(publish_to_n2(), 'a', ROUTER_OK);
    audit_rig_pass(3000);
    assert_int_equal(sign_after(&ON_N2), ROUTER_NOT_BYPASSED);
}

RIG_CASE(a_claim_that_is_made_met_and_dropped_in_turn_raises_nothing)
{
    start(NULL);
    assert_int_equal(sign_after(&WANTED_ON_N2), ROUTER_NOT_BYPASSED);
    assert_int_equal(sign_after(&ON_N2), ROUTER_NOT_BYPASSED);
    assert_int_equal(sign_after(NULL), ROUTER_NOT_BYPASSED);
}

RIG_CASE(another_claim_for_what_may_be_the_same_node_raises_nothing)
{
    static const struct cluster_claim ALIKE[] = {{TEXT("N1"), .is_attached = true},
                                                 {TEXT("new-id"), TEXT("one"), .is_attached = true},
                                                 {.is_attached = true}};
    start(&ON_N1);
    for (size_t i = 0; i < sizeof ALIKE / sizeof *ALIKE; i++) {
        assert_int_equal(sign_after(&ALIKE[i]), ROUTER_NOT_BYPASSED);
        assert_int_equal(sign_after(&ON_N1), ROUTER_NOT_BYPASSED);
    }
}

RIG_CASE(a_volume_that_comes_into_sight_attached_raises_nothing)
{
    start(NULL);
    audit_rig.cluster.volume_count = 3;
    audit_rig_claim(2, &ON_N1);
    assert_int_equal(sign_after(NULL), ROUTER_NOT_BYPASSED);
}

RIG_CASE(the_rollout_that_adds_csimux_raises_nothing)
{
    start_at_minute(9, &ON_N1);
    rig_pass(5 * MINUTE);
    assert_int_equal(sign_after(&ON_N2), ROUTER_NOT_BYPASSED);
    assert_int_equal(sign_after(&ON_N1), ROUTER_NO_CALLS);
}

RIG_CASE(a_driver_that_does_not_attach_raises_nothing)
{
    start(NULL);
    assert_int_equal(sign_after(&ON_N2), ROUTER_NO_CALLS);
    assert_int_equal(
        router_bypass(rig.router, rig.now, &(struct router_setting){ROUTER_NEVER, false}),
        ROUTER_NOT_BYPASSED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_sidecar_is_missed_after_90_seconds),
        RIG_TEST(an_outage_restarts_the_wait_for_a_sidecar_and_a_failover_does_not),
        RIG_TEST(a_move_with_no_call_shows_for_an_hour_from_the_last),
        RIG_TEST(a_call_through_this_front_ends_it_at_once_but_not_an_operators),
        RIG_TEST(a_call_through_another_front_ends_it),
        RIG_TEST(another_fronts_call_that_has_yet_to_be_read_raises_nothing),
        RIG_TEST(a_call_during_the_first_reading_counts),
        RIG_TEST(a_claim_that_is_made_met_and_dropped_in_turn_raises_nothing),
        RIG_TEST(another_claim_for_what_may_be_the_same_node_raises_nothing),
        RIG_TEST(a_volume_that_comes_into_sight_attached_raises_nothing),
        RIG_TEST(the_rollout_that_adds_csimux_raises_nothing),
        RIG_TEST(a_driver_that_does_not_attach_raises_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
