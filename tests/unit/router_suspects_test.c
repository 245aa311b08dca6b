/* The list of attachments that may be stuck. */
#include "tests/unit/router_rig.h"

#include <stdio.h>
#include <string.h>

#define FAILED_DETACH "unpublish-failed v@n, detach from 'n'"

static void run(enum router_kind kind, const char *volume, const char *node, int code)
{
    rig_answer(rig_call(kind, volume, node), 'a', code);
}

RIG_CASE(a_failed_detach_is_announced_once_and_cleared_by_its_success)
{
    rig.watching = RIG_SUSPECTS;
    rig_start("a");
    run(ROUTER_UNPUBLISH, "v", "n", ROUTER_UNAVAILABLE);
    run(ROUTER_UNPUBLISH, "v", "n", ROUTER_ABORTED);
    rig_expect(FAILED_DETACH);
    run(ROUTER_UNPUBLISH, "v", "m", ROUTER_OK);
    run(ROUTER_PUBLISH, "v", "m", ROUTER_OK);
    run(ROUTER_MUTATE, "v", "", ROUTER_OK);
    assert_string_equal(rig_suspects(), FAILED_DETACH);
    run(ROUTER_UNPUBLISH, "v", "n", ROUTER_OK);
    assert_string_equal(rig_suspects(), "");
}

RIG_CASE(a_new_attach_a_detach_from_all_and_a_delete_clear_it_too)
{
    const struct {
        enum router_kind kind;
        const char *node;
    } successes[] = {{ROUTER_PUBLISH, "n"}, {ROUTER_UNPUBLISH, ""}, {ROUTER_DELETE, ""}};
    rig_start("a");
    for (size_t i = 0; i < sizeof successes / sizeof *successes; i++) {
        run(ROUTER_UNPUBLISH, "v", "n", ROUTER_ABORTED);
        assert_string_equal(rig_suspects(), FAILED_DETACH);
        run(successes[i].kind, "v", successes[i].node, ROUTER_OK);
        assert_string_equal(rig_suspects(), "");
    }
}

RIG_CASE(a_detach_that_was_never_sent_is_listed)
{
    rig_start("");
    rig_leave(rig_call(ROUTER_UNPUBLISH, "v", "n"), true);
    assert_string_equal(rig_suspects(), FAILED_DETACH);
}

RIG_CASE(a_slow_attach_does_not_clear_the_detach_that_gave_up_behind_it)
{
    rig_start("a");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_call_within(1000, ROUTER_UNPUBLISH, "v", "n");
    rig_pass(1000);
    rig_answer(1, 'a', ROUTER_OK);
    assert_string_equal(rig_suspects(), FAILED_DETACH);
}

RIG_CASE(a_late_attach_does_not_clear_the_detach_that_it_fenced)
{
    rig_start("ab");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_freeze('a');
    rig_answer(1, 'b', ROUTER_OK);
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(30000);
    rig_answer(1, 'a', ROUTER_OK);
    assert_string_equal(rig_suspects(), FAILED_DETACH);
}

RIG_CASE(a_late_detach_clears_its_own_failure)
{
    rig_start("ab");
    rig_call(ROUTER_UNPUBLISH, "v", "n");
    rig_freeze('a');
    rig_answer(1, 'b', ROUTER_ABORTED);
    assert_string_equal(rig_suspects(), FAILED_DETACH);
    rig_answer(1, 'a', ROUTER_OK);
    assert_string_equal(rig_suspects(), "");
}

static void refuse_m_while_n_holds(void)
{
    rig_start("a");
    run(ROUTER_PUBLISH, "v", "n", ROUTER_OK);
    run(ROUTER_PUBLISH, "v", "m", ROUTER_FAILED_PRECONDITION);
    assert_string_equal(rig_suspects(), "publish-refused v@m, detach from 'n'");
}

RIG_CASE(a_refused_attach_names_the_holder_until_it_is_detached)
{
    refuse_m_while_n_holds();
    run(ROUTER_UNPUBLISH, "v", "m", ROUTER_OK);
    assert_int_equal(router_stats(rig.router)->suspects, 1);
    run(ROUTER_UNPUBLISH, "v", "n", ROUTER_OK);
    assert_string_equal(rig_suspects(), "");
}

RIG_CASE(a_holder_that_attaches_again_is_no_longer_offered_for_detaching)
{
    refuse_m_while_n_holds();
    run(ROUTER_PUBLISH, "v", "n", ROUTER_OK);
    assert_string_equal(rig_suspects(), "");
}

RIG_CASE(only_two_verdicts_make_an_attach_suspect)
{
    rig_start("a");
    run(ROUTER_PUBLISH, "u", "n", ROUTER_RESOURCE_EXHAUSTED);
    run(ROUTER_PUBLISH, "v", "n", ROUTER_ALREADY_EXISTS);
    run(ROUTER_PUBLISH, "w", "n", ROUTER_FAILED_PRECONDITION);
    assert_string_equal(rig_suspects(), "publish-refused w@n, detach from ''; "
                                        "publish-refused v@n, detach from 'n'");
}

RIG_CASE(expired_fences_are_listed_and_nothing_is_detached)
{
    rig.config.all_fences_expire = true;
    rig_start("ab");
    rig_call(ROUTER_PUBLISH, "v", "n");
    rig_call(ROUTER_UNPUBLISH, "w", "n");
    rig_freeze('a');
    rig_answer(1, 'b', ROUTER_OK);
    rig_answer(2, 'b', ROUTER_OK);
    rig_take_trace();
    rig_pass(600000);
    rig_expect("fence expired on a; fence expired on a; cancel 1 on a; cancel 2 on a");
    assert_string_equal(rig_suspects(), "unpublish-fence-expired w@n, detach from 'n'; "
                                        "publish-fence-expired v@n, detach from 'n'");
}

static void run_on_many_volumes(int count, enum router_kind kind, int code)
{
    rig.watching = 0;
    rig_start("a");
    for (int i = 0; i < count; i++) {
        char volume[16];
        snprintf(volume, sizeof volume, "v%d", i);
        run(kind, volume, "n", code);
    }
}

RIG_CASE(the_list_drops_its_oldest_entry)
{
    run_on_many_volumes(ROUTER_MAX_SUSPECTS + 1, ROUTER_UNPUBLISH, ROUTER_ABORTED);
    assert_int_equal(router_stats(rig.router)->suspects_dropped, 1);
    run(ROUTER_UNPUBLISH, "v0", "n", ROUTER_OK);
    assert_int_equal(router_stats(rig.router)->suspects, ROUTER_MAX_SUSPECTS);
    run(ROUTER_UNPUBLISH, "v1", "n", ROUTER_OK);
    assert_int_equal(router_stats(rig.router)->suspects, ROUTER_MAX_SUSPECTS - 1);
}

RIG_CASE(the_oldest_attachment_is_forgotten)
{
    run_on_many_volumes(ROUTER_MAX_REMEMBERED + 1, ROUTER_PUBLISH, ROUTER_OK);
    run(ROUTER_PUBLISH, "v0", "m", ROUTER_FAILED_PRECONDITION);
    run(ROUTER_PUBLISH, "v1", "m", ROUTER_FAILED_PRECONDITION);
    assert_string_equal(rig_suspects(), "publish-refused v1@m, detach from 'n'; "
                                        "publish-refused v0@m, detach from ''");
}

RIG_CASE(an_overlong_id_is_routed_but_not_listed)
{
    char id[ROUTER_MAX_REMEMBERED_ID + 2] = "";
    memset(id, 'x', sizeof id - 1);
    rig_start("a");
    run(ROUTER_UNPUBLISH, id, "n", ROUTER_ABORTED);
    run(ROUTER_UNPUBLISH, "v", id, ROUTER_ABORTED);
    rig_expect("send 1 to a; answer 1 ABORTED; send 2 to a; answer 2 ABORTED");
    assert_string_equal(rig_suspects(), "");
    assert_int_equal(router_stats(rig.router)->suspects_dropped, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_failed_detach_is_announced_once_and_cleared_by_its_success),
        RIG_TEST(a_new_attach_a_detach_from_all_and_a_delete_clear_it_too),
        RIG_TEST(a_detach_that_was_never_sent_is_listed),
        RIG_TEST(a_slow_attach_does_not_clear_the_detach_that_gave_up_behind_it),
        RIG_TEST(a_late_attach_does_not_clear_the_detach_that_it_fenced),
        RIG_TEST(a_late_detach_clears_its_own_failure),
        RIG_TEST(a_refused_attach_names_the_holder_until_it_is_detached),
        RIG_TEST(a_holder_that_attaches_again_is_no_longer_offered_for_detaching),
        RIG_TEST(only_two_verdicts_make_an_attach_suspect),
        RIG_TEST(expired_fences_are_listed_and_nothing_is_detached),
        RIG_TEST(the_list_drops_its_oldest_entry),
        RIG_TEST(the_oldest_attachment_is_forgotten),
        RIG_TEST(an_overlong_id_is_routed_but_not_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
