/* What is known of each driver, and what each trait but `ordered` changes. */
#include "tests/unit/router_rig.h"

#include <stdio.h>

#define AZURE "disk.csi.azure.com"
#define DIGITALOCEAN "dobs.csi.digitalocean.com"
#define LINODE "linodebs.csi.linode.com"

static void start(const char *plugin, const char *replicas)
{
    rig.plugin = plugin;
    rig_start(replicas);
    for (const char *name = replicas; *name; name++)
        rig_locate(*name);
}

static const char *traits_with(const char *plugin)
{
    static char text[100];
    if (rig.router)
        router_free(rig.router, rig.now);
    start(plugin, "a");
    const struct router_traits *has = router_traits(rig.router);
    snprintf(text, sizeof text, "%s%s%s%s%s%dm", has->ordered ? "ordered " : "",
             has->whole_volume ? "whole-volume " : "", has->whole_node ? "whole-node " : "",
             has->one_per_node ? "one-per-node " : "", has->sticky ? "sticky " : "",
             (int)(has->call_timeout / ROUTER_SECOND / 60));
    return text;
}

RIG_CASE(each_plugin_has_its_traits_and_its_makers_timeout)
{
    assert_string_equal(traits_with("ebs.csi.aws.com"), "ordered 6m");
    assert_string_equal(traits_with("pd.csi.storage.gke.io"), "6m");
    assert_string_equal(traits_with(AZURE), "whole-volume whole-node sticky 20m");
    assert_string_equal(traits_with("cinder.csi.openstack.org"), "ordered 3m");
    assert_string_equal(traits_with(DIGITALOCEAN), "ordered one-per-node 2m");
    assert_string_equal(traits_with("csi.hetzner.cloud"), "ordered whole-volume one-per-node 2m");
    assert_string_equal(traits_with(LINODE), "whole-volume 2m");
    assert_string_equal(traits_with("csi.vsphere.vmware.com"), "5m");
    assert_string_equal(traits_with("ebs.csi.aws.com.example"), "2m");
    assert_string_equal(traits_with("ebs.csi"), "2m");
}

RIG_CASE(each_setting_replaces_its_own_part_of_the_table)
{
    rig.config.fence_scope = ROUTER_SCOPE_NODE;
    assert_string_equal(traits_with(LINODE), "2m");
    assert_string_equal(traits_with(AZURE), "whole-volume whole-node sticky 20m");
    rig.config.has_traits = rig.config.traits.ordered = true;
    assert_string_equal(traits_with(AZURE), "ordered 20m");
    rig.config.fence_scope = ROUTER_SCOPE_VOLUME;
    rig.config.call_timeout = 60 * ROUTER_SECOND;
    assert_string_equal(traits_with(AZURE), "ordered whole-volume 1m");
}

RIG_CASE(the_driver_is_told_its_makers_timeout)
{
    start(AZURE, "a");
    rig_call_within(15000, ROUTER_UNPUBLISH, "v", "n");
    assert_int_equal(rig.sent_deadline, 1200 * ROUTER_SECOND);
}

static void expect_a_move_to_wait_for_the_provider(void)
{
    rig_pass(100000);
    rig_take_trace();
    rig_call(ROUTER_PUBLISH, "v", "m");
    rig_pass(19999);
    rig_expect("");
    rig_pass(1);
    assert_int_equal(rig_wait(2), ROUTER_RUNNING);
}

RIG_CASE(whole_volume_holds_a_move_behind_a_failed_detach)
{
    start(LINODE, "a");
    rig_answer(rig_call(ROUTER_UNPUBLISH, "v", "n"), 'a', ROUTER_INTERNAL);
    expect_a_move_to_wait_for_the_provider();
}

RIG_CASE(and_behind_a_failed_attach)
{
    start(LINODE, "a");
    rig_answer(rig_call(ROUTER_PUBLISH, "v", "n"), 'a', ROUTER_INTERNAL);
    expect_a_move_to_wait_for_the_provider();
}

RIG_CASE(as_does_an_attach_by_force_on_any_driver)
{
    struct router_request request = rig_request(ROUTER_PUBLISH, "v", "n");
    request.takes = true;
    start("pd.csi.storage.gke.io", "a");
    rig_answer(rig_submit(request), 'a', ROUTER_INTERNAL);
    expect_a_move_to_wait_for_the_provider();
}

RIG_CASE(such_an_attach_holds_neither_its_retry_nor_its_detach)
{
    start(LINODE, "a");
    rig_answer(rig_call(ROUTER_PUBLISH, "v", "n"), 'a', ROUTER_INTERNAL);
    rig_take_trace();
    rig_answer(rig_call(ROUTER_PUBLISH, "v", "n"), 'a', ROUTER_OK);
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_expect("send 2 to a; answer 2 OK; send 3 to a");
}

RIG_CASE(whole_node_holds_the_nodes_other_calls_while_another_process_may_change_it)
{
    start(AZURE, "ab");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_kill('a');
    rig_answer(1, 'b', ROUTER_OK);
    rig_pass(100000);
    rig_take_trace();
    rig_call(ROUTER_PUBLISH, "w", "n");
    rig_call(ROUTER_UNPUBLISH, "x", "n");
    rig_call(ROUTER_PUBLISH, "y", "m");
    rig_expect("send 4 to b");
    rig_pass(20000);
    assert_true(rig_wait(2) == ROUTER_RUNNING && rig_wait(3) == ROUTER_RUNNING);
}

RIG_CASE(but_not_those_for_the_same_process)
{
    start(AZURE, "ab");
    rig_answer(rig_call(ROUTER_UNPUBLISH, "v", "n"), 'a', ROUTER_INTERNAL);
    rig_take_trace();
    rig_call(ROUTER_PUBLISH, "w", "n");
    rig_expect("send 2 to a");
}

RIG_CASE(one_per_node_sends_a_nodes_changes_in_turn)
{
    start(DIGITALOCEAN, "a");
    rig_call(ROUTER_PUBLISH, "u", "n");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_call(ROUTER_PUBLISH, "w", "n");
    rig_call(ROUTER_PUBLISH, "x", "m");
    rig_pass(60000);
    rig_expect("send 1 to a; send 4 to a");
    assert_int_equal(rig_wait(2), ROUTER_WAIT_NODE);
    rig_answer(1, 'a', ROUTER_INTERNAL);
    rig_expect("answer 1 INTERNAL; send 2 to a");
    rig_answer(2, 'a', ROUTER_OK);
    rig_expect("answer 2 OK; send 3 to a");
}

RIG_CASE(a_call_that_leaves_the_nodes_queue_holds_up_no_other)
{
    start(DIGITALOCEAN, "a");
    rig_call(ROUTER_PUBLISH, "u", "n");
    rig_call_within(1000, ROUTER_PUBLISH, "v", "n");
    rig_call(ROUTER_PUBLISH, "w", "n");
    rig_pass(1000);
    rig_answer(1, 'a', ROUTER_OK);
    rig_expect(
        "send 1 to a; fail 2 DEADLINE_EXCEEDED deadline never-ran; answer 1 OK; send 3 to a");
}

static const char *const NAMES[] = {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"};

RIG_CASE(sticky_neither_spreads_nor_demotes)
{
    rig.config.policy = ROUTER_SPREAD;
    rig.config.demote_after = 3;
    start(AZURE, "ab");
    for (int i = 0; i < 10; i++)
        rig_answer(rig_call(ROUTER_PUBLISH, NAMES[i], NAMES[i]), 'a', ROUTER_INTERNAL);
    assert_int_equal(router_stats(rig.router)->demotions, 0);
}

static void serve_on_a_and_then_on_b(void)
{
    start(AZURE, "ab");
    rig_answer(rig_call(ROUTER_PUBLISH, "v", "n"), 'a', ROUTER_OK);
    rig_freeze('a');
    rig_answer(rig_call(ROUTER_PUBLISH, "w", "n"), 'b', ROUTER_OK);
    rig_replica('a')->manner = RIG_READY;
    rig_take_trace();
}

RIG_CASE(sticky_keeps_a_process_out_for_ten_minutes_once_another_has_served)
{
    serve_on_a_and_then_on_b();
    rig_kill('b');
    rig_pass(590000);
    assert_int_equal(rig_view('a').state, ROUTER_UNREADY);
    rig_call(ROUTER_PUBLISH, "x", "n");
    rig_pass(9999);
    rig_expect("");
    rig_pass(3000);
    rig_expect("send 3 to a");
}

RIG_CASE(a_restart_ends_that_wait)
{
    serve_on_a_and_then_on_b();
    rig_kill('a');
    router_replica_located(rig.router, rig_replica('a')->handle,
                           &(struct router_location){.key = 9});
    rig_revive('a');
    assert_true(rig.now < 20 * ROUTER_SECOND);
}

RIG_CASE(sticky_does_not_fail_back_even_then)
{
    serve_on_a_and_then_on_b();
    rig_pass(3600000);
    assert_true(rig_view('a').state == ROUTER_LIVE && rig_view('b').active);
}

RIG_CASE(a_process_that_was_only_away_is_not_kept_out)
{
    start(AZURE, "ab");
    rig_answer(rig_call(ROUTER_PUBLISH, "v", "n"), 'a', ROUTER_OK);
    rig_freeze('a');
    rig_revive('a');
    assert_true(rig.now < 20 * ROUTER_SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(each_plugin_has_its_traits_and_its_makers_timeout),
        RIG_TEST(each_setting_replaces_its_own_part_of_the_table),
        RIG_TEST(the_driver_is_told_its_makers_timeout),
        RIG_TEST(whole_volume_holds_a_move_behind_a_failed_detach),
        RIG_TEST(and_behind_a_failed_attach),
        RIG_TEST(as_does_an_attach_by_force_on_any_driver),
        RIG_TEST(such_an_attach_holds_neither_its_retry_nor_its_detach),
        RIG_TEST(whole_node_holds_the_nodes_other_calls_while_another_process_may_change_it),
        RIG_TEST(but_not_those_for_the_same_process),
        RIG_TEST(one_per_node_sends_a_nodes_changes_in_turn),
        RIG_TEST(a_call_that_leaves_the_nodes_queue_holds_up_no_other),
        RIG_TEST(sticky_neither_spreads_nor_demotes),
        RIG_TEST(sticky_keeps_a_process_out_for_ten_minutes_once_another_has_served),
        RIG_TEST(a_restart_ends_that_wait),
        RIG_TEST(sticky_does_not_fail_back_even_then),
        RIG_TEST(a_process_that_was_only_away_is_not_kept_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
