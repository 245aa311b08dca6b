/* The active replica, failback and `spread`. */
#include "tests/unit/router_rig.h"

#include <stdio.h>
#include <string.h>

enum {
    NODES = 40
};

RIG_CASE(rank_is_by_order_and_then_by_name)
{
    rig.watching = RIG_ACTIVE;
    rig_start("");
    rig_add('a', 2);
    rig_add('c', 1);
    rig_add('b', 1);
    rig_pass(0);
    rig_expect("chosen: a; chosen: b");
    rig_kill('b');
    rig_kill('c');
    rig_kill('a');
    rig_expect("failover: c; failover: a; failover: none");
}

static void start_with_a_slow_favourite(void)
{
    rig.config.start_grace = ROUTER_SECOND;
    rig_start("");
    rig_add('a', 0)->manner = RIG_FROZEN;
    rig_add('b', 1)->plugin = "another";
    rig_pass(0);
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(999);
    rig_expect("");
    assert_true(router_plugin_in_question(rig.router, rig.now));
}

RIG_CASE(the_first_call_waits_for_a_better_replica_that_is_slower_to_answer)
{
    start_with_a_slow_favourite();
    struct router_replica *a = rig_replica('a')->handle;
    router_replica_identified(rig.router, rig.now, a, bytes_of_text("right"));
    router_replica_probed(rig.router, rig.now, a, ROUTER_PROBE_READY, "");
    rig_pass(0);
    rig_expect("send 1 to a");
    assert_int_equal(router_stats(rig.router)->live, 1);
}

RIG_CASE(the_first_call_stops_waiting_when_that_replica_fails)
{
    start_with_a_slow_favourite();
    rig_kill('a');
    rig_expect("send 1 to b");
}

RIG_CASE(the_first_call_waits_no_longer_than_the_grace)
{
    start_with_a_slow_favourite();
    rig_pass(1);
    rig_expect("send 1 to b");
    assert_false(router_plugin_in_question(rig.router, rig.now));
}

RIG_CASE(until_the_first_mutation_the_best_takes_over_at_once)
{
    rig.watching = RIG_ACTIVE;
    rig_start("ab");
    rig_kill('a');
    rig_call(ROUTER_READ, "", "");
    rig_revive('a');
    rig_expect("failover: b; chosen: a");
}

static void fail_over_and_revive(void)
{
    rig.watching = RIG_ACTIVE;
    rig_start("ab");
    rig_kill('a');
    rig_answer(rig_call(ROUTER_MUTATE, "v", ""), 'b', ROUTER_OK);
    rig_revive('a');
    rig_expect("failover: b");
}

RIG_CASE(failback_needs_unbroken_health)
{
    fail_over_and_revive();
    rig_pass(20000);
    rig_replica('a')->manner = RIG_NOT_READY;
    rig_pass(1000);
    rig_replica('a')->manner = RIG_READY;
    rig_pass(29000);
    rig_expect("");
    rig_pass(2000);
    rig_expect("failback: a");
}

RIG_CASE(failback_waits_for_a_slow_attach_but_not_for_a_read)
{
    fail_over_and_revive();
    rig.watching |= RIG_CALLS;
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_pass(60000);
    rig_answer(rig_call(ROUTER_PUBLISH, "w", "n"), 'b', ROUTER_OK);
    rig_call(ROUTER_READ, "", "");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_expect("send 2 to b; send 3 to b; answer 3 OK; send 4 to b");
    rig_answer(2, 'b', ROUTER_OK);
    rig_expect("answer 2 OK; failback: a; send 5 to a");
}

RIG_CASE(failback_waits_for_an_unknown_method_but_not_for_ever)
{
    fail_over_and_revive();
    rig_pass(20000);
    int stream = rig_call(ROUTER_OPAQUE, "", "");
    rig_pass(29999);
    rig_expect("");
    rig_pass(1);
    rig_expect("failback: a");
    rig.watching |= RIG_CALLS;
    rig_answer(stream, 'b', ROUTER_OK);
    rig_expect("answer 2 OK");
}

RIG_CASE(failback_can_be_off)
{
    rig.config.failback_after = ROUTER_NEVER;
    fail_over_and_revive();
    rig_pass(3600000);
    rig_expect("");
}

static void map_nodes(char replica_of[NODES + 1])
{
    for (int i = 0; i < NODES; i++) {
        char node[24];
        snprintf(node, sizeof node, "node-%d", i);
        int call = rig_call(ROUTER_PUBLISH, "v", node);
        replica_of[i] = rig.sent_to;
        rig_answer(call, replica_of[i], ROUTER_OK);
        rig_answer(rig_call(ROUTER_UNPUBLISH, "w", node), replica_of[i], ROUTER_OK);
    }
    replica_of[NODES] = '\0';
}

static void start_spread(const char *replicas)
{
    rig.config.policy = ROUTER_SPREAD;
    rig.watching = 0;
    rig_start(replicas);
}

RIG_CASE(spread_uses_all_and_a_loss_moves_only_its_own_nodes)
{
    char before[NODES + 1], after[NODES + 1];
    start_spread("abc");
    map_nodes(before);
    for (const char *name = "abc"; *name; name++)
        assert_non_null(strchr(before, *name));
    rig_kill('b');
    map_nodes(after);
    for (int i = 0; i < NODES; i++)
        assert_true(before[i] == 'b' ? after[i] != 'b' : after[i] == before[i]);
}

/* Fronts of different releases and different --backend orders must agree, so this may not change.
 */

RIG_CASE(the_hash_is_fixed_and_ignores_rank)
{
    char replica_of[NODES + 1];
    start_spread("cab");
    map_nodes(replica_of);
    assert_string_equal(replica_of, "bcbabbcbbcabcbaababcbbacaccabababccbbccb");
}

RIG_CASE(spread_leaves_other_calls_with_the_active_replica)
{
    start_spread("cab");
    rig.watching = RIG_CALLS;
    rig_call(ROUTER_READ, "", "node-0");
    rig_call(ROUTER_MUTATE, "v", "node-1");
    rig_call(ROUTER_UNPUBLISH, "w", "");
    rig_expect("send 1 to c; send 2 to c; send 3 to c");
}

RIG_CASE(a_node_returns_to_its_replica_only_when_idle)
{
    start_spread("ab");
    int call = rig_call(ROUTER_PUBLISH, "v", "n");
    char home = rig.sent_to;
    rig_kill(home);
    char away = rig.sent_to;
    rig_revive(home);
    rig_answer(rig_call(ROUTER_PUBLISH, "w", "n"), away, ROUTER_OK);
    rig_answer(call, away, ROUTER_OK);
    rig_call(ROUTER_PUBLISH, "x", "n");
    assert_int_equal(rig.sent_to, home);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(rank_is_by_order_and_then_by_name),
        RIG_TEST(the_first_call_waits_for_a_better_replica_that_is_slower_to_answer),
        RIG_TEST(the_first_call_stops_waiting_when_that_replica_fails),
        RIG_TEST(the_first_call_waits_no_longer_than_the_grace),
        RIG_TEST(until_the_first_mutation_the_best_takes_over_at_once),
        RIG_TEST(failback_needs_unbroken_health),
        RIG_TEST(failback_waits_for_a_slow_attach_but_not_for_a_read),
        RIG_TEST(failback_waits_for_an_unknown_method_but_not_for_ever),
        RIG_TEST(failback_can_be_off),
        RIG_TEST(spread_uses_all_and_a_loss_moves_only_its_own_nodes),
        RIG_TEST(the_hash_is_fixed_and_ignores_rank),
        RIG_TEST(spread_leaves_other_calls_with_the_active_replica),
        RIG_TEST(a_node_returns_to_its_replica_only_when_idle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
