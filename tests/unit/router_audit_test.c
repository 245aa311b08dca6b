/* Audits and repairs: the counts and limits that the simulator's three volumes cannot reach. */
#include "tests/unit/router_ledger_rig.h"

#include <stdio.h>
#include <string.h>

enum {
    VOLUMES = 500,
    MAX_QUESTIONS = 256,
    MAX_DETACHES = 64,
    INTERVAL = 60000, /* in milliseconds */
};

/* Volume 0 is "v". None is claimed, and those that are attached are on "n1". */
static struct {
    struct cluster cluster;
    struct cluster_node nodes[2];
    struct cluster_volume volumes[VOLUMES];
    char ids[VOLUMES][16];
    bool attached[VOLUMES], driver_is_blind;
    bool driver_fails;
    struct cluster reread; /* for a second pass, with no more than it needs */
    struct cluster_volume candidates[VOLUMES];
    void (*between_passes)(void);
    int stuck; /* the detaches of this many volumes, from the first, always fail */

    void (*serve_store)(void);
    struct question {
        uint64_t number;
        bool for_driver;
    } questions[MAX_QUESTIONS];
    struct detach {
        int call, volume;
    } detaches[MAX_DETACHES];
    int asked, answered, detach_count;
} world;

static void ask(uint64_t number, bool for_driver)
{
    assert_true(world.asked < MAX_QUESTIONS);
    world.questions[world.asked++] = (struct question){number, for_driver};
}

static void read_cluster(void *context, uint64_t question, struct router_bytes volume)
{
    ask(question, false);
}

static void ask_driver(void *context, uint64_t question, struct router_bytes volume)
{
    ask(question, true);
}

static void tell_attachments(uint64_t question)
{
    struct audit_attachment attachments[VOLUMES];
    struct audit_sight sight = {.result =
                                    world.driver_is_blind ? AUDIT_DRIVER_BLIND : AUDIT_DRIVER_TOLD,
                                .attachments = attachments};
    for (int i = 0; i < VOLUMES && !world.driver_is_blind; i++) {
        if (world.attached[i])
            attachments[sight.count++] =
                (struct audit_attachment){world.volumes[i].id, world.nodes[0].id};
    }
    if (world.driver_fails)
        sight = (struct audit_sight){.result = AUDIT_DRIVER_FAILED, .problem = "it failed"};
    router_driver_told(rig.router, rig.now, question, &sight);
}

static void tell_cluster(uint64_t question)
{
    const struct cluster *cluster = &world.cluster;
    if (router_audit_is_confirming(rig.router, question)) {
        if (world.between_passes)
            world.between_passes();
        world.reread = (struct cluster){world.nodes, 2, world.candidates, 0};
        for (size_t i = 0; i < cluster->volume_count; i++) {
            if (router_audit_is_candidate(rig.router, world.volumes[i].id))
                world.candidates[world.reread.volume_count++] = world.volumes[i];
        }
        cluster = &world.reread;
    }
    router_cluster_read(rig.router, rig.now, question, cluster, NULL);
}

static void serve(void)
{
    for (world.serve_store(); world.answered < world.asked; world.serve_store()) {
        struct question question = world.questions[world.answered++];
        if (question.for_driver)
            tell_attachments(question.number);
        else
            tell_cluster(question.number);
    }
}

static void make_detach(void *context, struct router_request *request, void *publish)
{
    assert_true(world.detach_count < MAX_DETACHES);
    struct detach *detach = &world.detaches[world.detach_count++];
    detach->volume = (int)(cluster_find_volume(&world.cluster, request->volume) - world.volumes);
    request->user = rig_own_request(&detach->call);
    request->volume = world.volumes[detach->volume].id;
    request->node = cluster_find_node(&world.cluster, request->node)->id;
}

static void ignore_refusal(void *context, void *one, void *other)
{
}

static void ignore_audit(void *context)
{
}

static void ignore_repair(void *context, const struct audit_repair_view *repair)
{
}

static void start(size_t volumes, int dangling, router_time interval)
{
    static const struct audit_actions ACTIONS = {
        .read_cluster = read_cluster,
        .ask_driver = ask_driver,
        .keep_refusal = ignore_refusal,
        .answer_refusal = ignore_refusal,
        .audited = ignore_audit,
        .repair_ended = ignore_repair,
    };
    rig.actions.calls.make_detach = make_detach;
    memset(&world, 0, sizeof world);
    for (int i = 0; i < VOLUMES; i++) {
        snprintf(world.ids[i], sizeof world.ids[i], "v%.0d", i);
        world.volumes[i].id = bytes_of_text(world.ids[i]);
        world.attached[i] = i < dangling;
    }
    world.nodes[0].id = bytes_of_text("n1");
    world.nodes[1].id = bytes_of_text("n2");
    world.cluster = (struct cluster){world.nodes, 2, world.volumes, volumes};
    store_start_rig("a");
    world.serve_store = rig.each_turn;
    rig.each_turn = serve;
    router_audit_start(rig.router, rig.now, &(struct audit_config){interval, AUDIT_REPAIR_CLUSTER},
                       &ACTIONS);
}

static struct audit_view view(void)
{
    return router_audit_view(rig.router);
}

/* Lets the driver answer the detaches that have gone out, and returns how many they were. */
static int mend(void)
{
    const char *trace = rig_take_trace();
    int count = 0;
    for (const struct detach *each = world.detaches; each < world.detaches + world.detach_count;
         each++) {
        char sent[32];
        snprintf(sent, sizeof sent, "send %d to a", each->call);
        if (strstr(trace, sent)) {
            bool fails = world.attached[each->volume] = each->volume < world.stuck;
            rig_answer(each->call, 'a', fails ? ROUTER_FAILED_PRECONDITION : ROUTER_OK);
            count++;
        }
    }
    rig_pass(10);
    return count;
}

static int audit_and_mend(void)
{
    router_audit_now(rig.router, rig.now);
    rig_pass(10);
    return mend();
}

static void refuse(int call, const char *text)
{
    rig_end(call, 'a',
            (struct router_result){ROUTER_END_ANSWERED, ROUTER_INTERNAL,
                                   .refusal = bytes_of_text(text)});
    rig_pass(10);
}

static int publish_to_n2(void)
{
    int call = rig_call(ROUTER_PUBLISH, "v", "n2");
    rig_pass(10);
    return call;
}

RIG_CASE(a_repair_takes_two_audits_in_a_row)
{
    start(1, 1, ROUTER_NEVER);
    assert_int_equal(audit_and_mend(), 0);
    assert_int_equal(view().findings[AUDIT_DANGLING], 1);
    world.attached[0] = false;
    assert_int_equal(audit_and_mend(), 0);
    world.attached[0] = true;
    assert_int_equal(audit_and_mend(), 0);
    assert_int_equal(audit_and_mend(), 1);
    assert_int_equal(view().repairs[AUDIT_MENDED], 1);
    assert_int_equal(view().findings[AUDIT_DANGLING], 0);
}

RIG_CASE(a_second_pass_rereads_only_what_is_new_and_keeps_the_rest)
{
    start(100, 2, ROUTER_NEVER);
    world.stuck = 2;
    audit_and_mend();
    world.attached[50] = true;
    assert_int_equal(audit_and_mend(), 2);
    assert_int_equal(world.reread.volume_count, 1);
    assert_int_equal(view().findings[AUDIT_DANGLING], 3);
    assert_int_equal(view().volumes, 100);
}

static const struct cluster_claim ON_N1 = {.node = {(const uint8_t *)"n1", 2}}, ON_ANY = {0},
                                  STALE = {.is_stale = true};

static void claim(int volume, const struct cluster_claim *how)
{
    world.volumes[volume].claims = how;
    world.volumes[volume].claim_count = 1;
}

static void move_all_three(void)
{
    claim(0, &ON_N1);
    claim(1, &ON_ANY);
    world.attached[2] = false;
    world.attached[3] = true;
}

RIG_CASE(what_only_one_pass_finds_is_not_listed)
{
    start(4, 3, ROUTER_NEVER);
    world.between_passes = move_all_three;
    audit_and_mend();
    assert_int_equal(view().findings[AUDIT_DANGLING], 0);
    assert_int_equal(view().unjudged, 1);
}

static void mend_driver(void)
{
    world.driver_fails = world.driver_is_blind = false;
}

RIG_CASE(a_second_pass_does_not_make_up_for_what_the_first_could_not_see)
{
    start(3, 0, ROUTER_NEVER);
    world.between_passes = mend_driver;
    world.driver_fails = true;
    claim(0, &STALE);
    audit_and_mend();
    assert_string_equal(view().problem, "it failed");
    world.driver_is_blind = true;
    claim(1, &STALE);
    audit_and_mend();
    assert_null(view().problem);
    assert_true(view().driver_is_blind);
}

RIG_CASE(more_than_ten_and_a_tenth_are_too_many_to_repair)
{
    start(100, 11, ROUTER_NEVER);
    for (int i = 0; i < 3; i++)
        assert_int_equal(audit_and_mend(), 0);
    assert_true(view().too_many);
    world.cluster.volume_count = 110;
    assert_int_equal(audit_and_mend(), 11);
    assert_false(view().too_many);
}

RIG_CASE(ten_are_never_too_many)
{
    start(10, 10, ROUTER_NEVER);
    audit_and_mend();
    assert_int_equal(audit_and_mend(), 10);
}

RIG_CASE(thirty_repairs_go_at_once_and_then_one_in_two_seconds)
{
    start(VOLUMES, 50, ROUTER_NEVER);
    audit_and_mend();
    assert_int_equal(audit_and_mend(), 16);
    assert_int_equal(audit_and_mend(), 14);
    assert_int_equal(view().repairs[AUDIT_RATE_LIMITED], 2);
    assert_int_equal(audit_and_mend(), 0);
    rig_pass(2000);
    assert_int_equal(audit_and_mend(), 1);
}

RIG_CASE(detaches_that_always_fail_do_not_keep_the_rest_waiting)
{
    start(VOLUMES, 20, ROUTER_NEVER);
    world.stuck = 16;
    for (int i = 0; i < 3; i++)
        audit_and_mend();
    assert_int_equal(view().repairs[AUDIT_MENDED], 4);
}

static uint64_t audits_while_another_front_audits(void)
{
    rig_pass(INTERVAL / 2 + 1000);
    assert_int_equal(view().audits, 1);
    for (int i = 0; i < 4; i++) {
        other_audits();
        rig_pass(INTERVAL);
    }
    return view().audits - 1;
}

RIG_CASE(one_front_audits_for_the_fleet_until_it_stops)
{
    start(1, 0, INTERVAL * ROUTER_MILLISECOND);
    assert_int_equal(audits_while_another_front_audits(), 0);
    assert_true(view().is_elsewhere);
    rig_pass(INTERVAL * 3 / 4);
    assert_int_equal(view().audits, 2);
    assert_false(view().is_elsewhere);
}

RIG_CASE(each_front_audits_if_the_driver_is_blind)
{
    start(1, 0, INTERVAL * ROUTER_MILLISECOND);
    world.driver_is_blind = true;
    assert_int_equal(audits_while_another_front_audits(), 4);
}

RIG_CASE(a_front_does_not_give_way_between_its_two_audits)
{
    start(1, 1, INTERVAL * ROUTER_MILLISECOND);
    rig_pass(INTERVAL / 2 + 1000);
    other_audits();
    rig_pass(INTERVAL);
    assert_int_equal(mend(), 1);
}

RIG_CASE(a_node_id_within_a_longer_word_is_no_lead)
{
    static const char *const TEXTS[] = {"on n12",  "on xn1",  "on n1-b",  "on a-n1",
                                        "on n1.b", "on n1_b", "on n2 now"};
    start(1, 1, ROUTER_NEVER);
    world.driver_is_blind = true;
    for (size_t i = 0; i < sizeof TEXTS / sizeof *TEXTS; i++) {
        refuse(publish_to_n2(), TEXTS[i]);
        assert_int_equal(view().repairs[AUDIT_NO_LEAD], i + 1);
    }
    refuse(publish_to_n2(), "not for n2: zones/a/n1.");
    assert_int_equal(mend(), 1);
}

RIG_CASE(no_repair_follows_an_attach_that_another_front_entered_meanwhile)
{
    start(1, 1, ROUTER_NEVER);
    int call = publish_to_n2();
    other_runs(ROUTER_PUBLISH, "v", "n2");
    rig_pass(6000);
    refuse(call, "");
    assert_int_equal(mend(), 0);
    assert_int_equal(view().repairs[AUDIT_HELD_UP], 1);
    refuse(publish_to_n2(), "");
    assert_int_equal(mend(), 1);
}

RIG_CASE(no_repair_follows_an_attach_that_another_front_was_running)
{
    start(1, 1, ROUTER_NEVER);
    uint64_t other = other_enters(ROUTER_PUBLISH, "v", "n2");
    rig_pass(6000);
    int call = publish_to_n2();
    other_strikes((struct router_id){OTHER_LIFE, other});
    rig_pass(2000);
    refuse(call, "");
    assert_int_equal(mend(), 0);
    assert_int_equal(view().repairs[AUDIT_HELD_UP], 1);
}

RIG_CASE(no_repair_follows_the_same_attach_if_word_of_it_comes_late)
{
    start(1, 1, ROUTER_NEVER);
    rig_pass(100);
    other_runs(ROUTER_PUBLISH, "v", "n2");
    refuse(publish_to_n2(), "");
    assert_int_equal(mend(), 0);
    assert_int_equal(view().repairs[AUDIT_HELD_UP], 1);
    refuse(publish_to_n2(), "");
    assert_int_equal(mend(), 1);
}

RIG_CASE(no_repair_follows_the_same_attach_if_word_of_its_end_comes_late)
{
    start(1, 1, ROUTER_NEVER);
    uint64_t other = other_enters(ROUTER_PUBLISH, "v", "n2");
    rig_pass(6000);
    other_strikes((struct router_id){OTHER_LIFE, other});
    refuse(publish_to_n2(), "");
    assert_int_equal(mend(), 0);
    assert_int_equal(view().repairs[AUDIT_HELD_UP], 1);
}

RIG_CASE(late_word_of_the_attach_that_dangles_delays_no_repair)
{
    start(1, 1, ROUTER_NEVER);
    rig_pass(100);
    other_runs(ROUTER_PUBLISH, "v", "n1");
    refuse(publish_to_n2(), "");
    assert_int_equal(mend(), 1);
}

RIG_CASE(a_suspect_is_no_lead_once_the_attach_has_succeeded)
{
    start(1, 0, ROUTER_NEVER);
    world.driver_is_blind = true;
    int call = rig_call(ROUTER_UNPUBLISH, "v", "n1");
    rig_pass(10);
    rig_answer(call, 'a', ROUTER_INTERNAL);
    rig_answer(publish_to_n2(), 'a', ROUTER_OK);
    refuse(publish_to_n2(), "");
    assert_int_equal(mend(), 0);
    assert_int_equal(view().repairs[AUDIT_NO_LEAD], 1);
}

RIG_CASE(another_nodes_claim_does_not_replace_the_lead_of_a_multi_node_volume)
{
    start(1, 0, ROUTER_NEVER);
    world.driver_is_blind = true;
    int call = rig_publish_shared("v", "n1");
    rig_pass(10);
    rig_answer(call, 'a', ROUTER_OK);
    rig_pass(10);
    struct cluster_claim claim = {.node = world.nodes[1].id, .is_attached = true};
    world.volumes[0].claims = &claim;
    world.volumes[0].claim_count = 1;
    assert_int_equal(audit_and_mend(), 0);
    assert_int_equal(view().findings[AUDIT_DANGLING], 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_repair_takes_two_audits_in_a_row),
        RIG_TEST(a_second_pass_rereads_only_what_is_new_and_keeps_the_rest),
        RIG_TEST(what_only_one_pass_finds_is_not_listed),
        RIG_TEST(a_second_pass_does_not_make_up_for_what_the_first_could_not_see),
        RIG_TEST(more_than_ten_and_a_tenth_are_too_many_to_repair),
        RIG_TEST(another_nodes_claim_does_not_replace_the_lead_of_a_multi_node_volume),
        RIG_TEST(ten_are_never_too_many),
        RIG_TEST(thirty_repairs_go_at_once_and_then_one_in_two_seconds),
        RIG_TEST(detaches_that_always_fail_do_not_keep_the_rest_waiting),
        RIG_TEST(one_front_audits_for_the_fleet_until_it_stops),
        RIG_TEST(each_front_audits_if_the_driver_is_blind),
        RIG_TEST(a_front_does_not_give_way_between_its_two_audits),
        RIG_TEST(a_node_id_within_a_longer_word_is_no_lead),
        RIG_TEST(no_repair_follows_an_attach_that_another_front_entered_meanwhile),
        RIG_TEST(no_repair_follows_an_attach_that_another_front_was_running),
        RIG_TEST(no_repair_follows_the_same_attach_if_word_of_it_comes_late),
        RIG_TEST(no_repair_follows_the_same_attach_if_word_of_its_end_comes_late),
        RIG_TEST(late_word_of_the_attach_that_dangles_delays_no_repair),
        RIG_TEST(a_suspect_is_no_lead_once_the_attach_has_succeeded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
