/* What counts as a claim, and whether an operator's detach may go. */
#include "routing/repair/claims.h"
#include "routing/repair/detach.h"
#include "tests/unit/proxy_checks.h"

enum {
    NOW = 10000,
    LATELY = NOW - 600,
    LONG_AGO = NOW - 601
};

static const char *word(struct cluster_claim claim)
{
    static const char *const words[] = {"held",  "pending",        "attached",        "?",
                                        "stale", "pending, stale", "attached, stale", "?"};
    return words[claim.is_pending + 2 * claim.is_attached + 4 * claim.is_stale];
}

#define expect_attachment(expected, ...)                                                           \
    assert_string_equal(word(claim_of_attachment((struct claim_attachment){__VA_ARGS__}, NOW)),    \
                        expected)
#define expect_allocation(expected, ...)                                                           \
    assert_string_equal(word(claim_of_allocation((struct claim_allocation){__VA_ARGS__}, NOW)),    \
                        expected)

static void an_attachment_is_stale_only_long_after_its_trouble_began(void **state)
{
    expect_attachment("pending", .node_exists = true, .created = LONG_AGO);
    expect_attachment("attached", .says_attached = true, .created = LATELY);
    expect_attachment("attached", .says_attached = true, .created = 0);
    expect_attachment("attached, stale", .says_attached = true, .created = LONG_AGO);
    expect_attachment("held", .says_attached = true, .is_being_deleted = true, .created = LONG_AGO,
                      .deleted = LATELY);
    expect_attachment("stale", .is_being_deleted = true, .deleted = LONG_AGO);
    expect_attachment("stale", .is_being_deleted = true, .node_exists = true, .deleted = LONG_AGO);
    expect_attachment("attached", .says_attached = true, .node_exists = true, .created = LONG_AGO,
                      .node_silent_since = LATELY);
    expect_attachment("attached, stale", .says_attached = true, .node_exists = true,
                      .node_silent_since = LONG_AGO);
}

static void an_allocation_is_pending_only_until_its_disk_may_be_there(void **state)
{
    expect_allocation("pending", .status = CLAIM_PENDING, .is_meant_to_run = true);
    expect_allocation("held", .status = CLAIM_PENDING);
    expect_allocation("held", .status = CLAIM_PENDING, .is_meant_to_run = true,
                      .has_begun_a_task = true);
    expect_allocation("attached", .status = CLAIM_RUNNING, .changed = LONG_AGO);
    expect_allocation("held", .status = CLAIM_OTHER_STATUS, .changed = LONG_AGO);
    expect_allocation("held", .status = CLAIM_ENDED, .changed = LATELY);
    expect_allocation("stale", .status = CLAIM_ENDED, .changed = LONG_AGO);
    expect_allocation("stale", .status = CLAIM_NODE_LOST, .changed = NOW);
    expect_allocation("held", .status = CLAIM_DISCONNECTED, .changed = LATELY);
    expect_allocation("stale", .status = CLAIM_COLLECTED);
}

static void a_claim_is_in_use_until_its_workload_is_known_to_have_gone(void **state)
{
    static const bool IN_USE[] = {[CLAIM_OTHER_STATUS] = true,
                                  [CLAIM_PENDING] = true,
                                  [CLAIM_RUNNING] = true,
                                  [CLAIM_DISCONNECTED] = true,
                                  [CLAIM_COLLECTED] = false};
    for (size_t status = 0; status < COUNT_OF(IN_USE); status++) {
        struct claim_allocation stopping = {.status = (enum claim_status)status};
        assert_int_equal(claim_of_allocation(stopping, NOW).is_in_use, IN_USE[status]);
    }
    struct claim_attachment leaving = {.says_attached = true, .is_being_deleted = true};
    assert_false(claim_of_attachment(leaving, NOW).is_in_use);
    assert_true(claim_of_attachment((struct claim_attachment){0}, NOW).is_in_use);
    assert_true(claim_of_bare_entry(true).is_in_use);
}

static void a_node_that_was_made_again_is_claimed_under_both_ids(void **state)
{
    assert_int_equal(claim_counting(BYTES("old"), BYTES("new"), false), CLAIM_FOR_BOTH_IDS);
    assert_int_equal(claim_counting(BYTES("old"), BYTES("new"), true), CLAIM_ALONE);
    assert_int_equal(claim_counting(BYTES("old"), BYTES("old"), false), CLAIM_ALONE);
    assert_int_equal(claim_counting(BYTES("old"), BYTES("old"), true), CLAIM_AS_THE_ENTRY);
    assert_int_equal(claim_counting(BYTES("old"), (bytes){0}, true), CLAIM_AS_THE_ENTRY);
}

static void each_objection_stops_a_detach_unless_it_is_forced(void **state)
{
    struct detach_facts objections[] = {
        {.claims_are_unread = true}, {.claims = 1}, {.sight = DETACH_ELSEWHERE}};
    for (size_t i = 0; i < COUNT_OF(objections); i++) {
        assert_false(detach_judge(objections[i]).may_go);
        objections[i].is_forced = true;
        struct detach_verdict verdict = detach_judge(objections[i]);
        assert_true(verdict.may_go);
        assert_int_equal(verdict.is_unread + 2 * verdict.is_claimed + 4 * verdict.is_elsewhere,
                         1 << i);
    }
    assert_true(detach_judge((struct detach_facts){.sight = DETACH_UNSEEN}).may_go);
    assert_true(detach_judge((struct detach_facts){.sight = DETACH_THERE}).may_go);
    assert_true(detach_judge((struct detach_facts){.sight = DETACH_NOWHERE}).may_go);
    assert_true(detach_reaches(BYTES(""), BYTES("a")));
    assert_false(detach_reaches(BYTES("b"), BYTES("a")));
}

static void a_nodes_id_comes_before_a_name(void **state)
{
    const struct cluster_node nodes[] = {{BYTES("1"), BYTES("x")},
                                         {BYTES("2"), BYTES("x")},
                                         {BYTES("2"), BYTES("y")},
                                         {BYTES("2"), BYTES("y")},
                                         {BYTES("x"), BYTES("z")}};
    struct cluster cluster = {.nodes = nodes, .node_count = COUNT_OF(nodes)};
    assert_ptr_equal(detach_find_node(&cluster, BYTES("x")).id.data, nodes[4].id.data);
    assert_ptr_equal(detach_find_node(&cluster, BYTES("y")).id.data, nodes[3].id.data);
    assert_int_equal(detach_find_node(&cluster, BYTES("w")).is, DETACH_NO_SUCH_NODE);
    cluster.node_count--;
    assert_int_equal(detach_find_node(&cluster, BYTES("x")).is, DETACH_NODE_AMBIGUOUS);
}

static void only_a_claim_that_a_detach_could_harm_opposes_it(void **state)
{
    struct cluster_claim waiting = {.node = BYTES("b"), .is_pending = true, .is_in_use = true},
                         lost = {.node = BYTES("a"), .trouble = CLUSTER_NODE_IS_SILENT};
    assert_false(detach_is_opposed_by(&waiting, BYTES("a"), false));
    assert_true(detach_is_opposed_by(&waiting, BYTES("a"), true));
    assert_true(detach_is_opposed_by(&waiting, BYTES("b"), false));
    assert_true(detach_is_opposed_by(&waiting, BYTES(""), false));
    assert_false(detach_is_opposed_by(&lost, BYTES("a"), false));
    lost.is_in_use = true;
    assert_true(detach_is_opposed_by(&lost, BYTES("a"), false));
    struct cluster_claim ended = {.node = BYTES("b")};
    assert_false(detach_is_opposed_by(&ended, BYTES("a"), false));
    assert_true(detach_is_opposed_by(&ended, BYTES("a"), true));
    assert_true(detach_is_opposed_by(&ended, BYTES("b"), false));
    assert_true(detach_is_opposed_by(&(struct cluster_claim){0}, BYTES("a"), false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_attachment_is_stale_only_long_after_its_trouble_began),
        cmocka_unit_test(an_allocation_is_pending_only_until_its_disk_may_be_there),
        cmocka_unit_test(a_claim_is_in_use_until_its_workload_is_known_to_have_gone),
        cmocka_unit_test(a_node_that_was_made_again_is_claimed_under_both_ids),
        cmocka_unit_test(each_objection_stops_a_detach_unless_it_is_forced),
        cmocka_unit_test(a_nodes_id_comes_before_a_name),
        cmocka_unit_test(only_a_claim_that_a_detach_could_harm_opposes_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
