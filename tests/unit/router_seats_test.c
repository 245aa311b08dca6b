/* What a csimux can tell of the attempts of its earlier lives, which had the same file. */
#include "tests/unit/router_ledger_rig.h"

enum {
    SEAT = 5,
    OTHER_SEAT = 6,
    EXPORTER_LIFE = 9,
};

static struct router_key the_detach(void)
{
    return router_key_of(ROUTER_UNPUBLISH, bytes_of_text("v"), bytes_of_text("n"));
}

/* The last life left a detach running at `at`, and the driver 'a' is frozen. */
static void restart_with(struct router_location at)
{
    struct router_route route = {.front = OTHER_LIFE, .replica = "a", .at = at};
    struct router_item run = {ROUTER_RUN, the_detach(), .route = &route, .number = 1};
    file_start_rig("a");
    rig_locate('a');
    rig_freeze('a');
    router_take_seat(rig.router, rig.now, SEAT);
    router_restore(rig.router, rig.now, &(struct router_record){.items = &run, .item_count = 1});
    router_restore(rig.router, rig.now, NULL);
    rig_pass(600000);
    rig_expect("fence set on none");
    assert_false(rig_fence().let_go);
}

static void be_at(struct router_location at)
{
    router_replica_located(rig.router, rig_replica('a')->handle, &at);
    rig_revive('a');
    rig_pass(2000);
}

RIG_CASE(a_successor_takes_the_same_drivers_waking_as_its_letting_go)
{
    restart_with((struct router_location){.key = 'a'});
    be_at((struct router_location){.key = 'a'});
    rig_expect("fence let go on none");
    assert_int_equal(rig.proof, ROUTER_PROOF_AWAKE);
}

RIG_CASE(but_not_over_a_network)
{
    rig.over_network = true;
    restart_with((struct router_location){.key = 'a'});
    be_at((struct router_location){.key = 'a'});
    rig_pass(3600000);
    assert_false(rig_fence().let_go);
}

RIG_CASE(nor_another_process_on_the_same_path)
{
    restart_with((struct router_location){.key = 'a'});
    be_at((struct router_location){.key = 'b'});
    assert_false(rig_fence().let_go);
}

RIG_CASE(unless_that_is_in_the_same_pod)
{
    restart_with((struct router_location){.key = 'a', .place = "pod"});
    be_at((struct router_location){.key = 'b', .place = "pod"});
    rig_expect("fence let go on none");
    assert_int_equal(rig.proof, ROUTER_PROOF_ENDED);
}

RIG_CASE(and_not_even_then_if_the_old_process_can_be_seen)
{
    rig.process = ROUTER_PLACE_PRESENT;
    restart_with((struct router_location){.key = 'a', .place = "pod", .process = "1"});
    be_at((struct router_location){.key = 'b', .place = "pod", .process = "2"});
    assert_false(rig_fence().let_go);
    rig.process = ROUTER_PLACE_ENDED;
    rig_pass(1000);
    assert_true(rig_fence().let_go);
}

static void find_a_detach_from(uint64_t seat)
{
    store_start_rig("a");
    router_take_seat(rig.router, rig.now, SEAT);
    store_rig.others.seat = seat;
    store_rig.others.at.key = 'a';
    other_enters(ROUTER_UNPUBLISH, "v", "n");
    rig_pass(10000);
}

RIG_CASE(in_the_store_a_successor_knows_its_predecessor_by_the_seat)
{
    find_a_detach_from(SEAT);
    store_expect("unpublish v n (let go)");
}

RIG_CASE(and_leaves_alone_a_front_whose_stream_may_be_open)
{
    find_a_detach_from(OTHER_SEAT);
    store_expect("unpublish v n");
}

RIG_CASE(an_exporter_vouches_for_its_last_life_step_by_step)
{
    struct router_question question = {{OTHER_LIFE + 1, 1}, .key = the_detach()};
    restart_with((struct router_location){.key = 'a'});
    assert_int_equal(router_exporter_seat(rig.router), SEAT);
    assert_false(router_vouch(rig.router, router_exporter_life(rig.router), &question));
    be_at((struct router_location){.key = 'a'});
    assert_true(router_vouch(rig.router, router_exporter_life(rig.router), &question));
    assert_false(question.has_settled);
    rig_pass(120000);
    assert_true(router_vouch(rig.router, router_exporter_life(rig.router), &question));
    assert_true(question.has_settled);
}

RIG_CASE(an_exporter_with_no_file_offers_no_seat)
{
    rig_start("a");
    router_take_seat(rig.router, rig.now, SEAT);
    assert_int_equal(router_exporter_seat(rig.router), 0);
}

static struct router_question asked;

static void note_question(void *context, void *replica, uint64_t life,
                          const struct router_question *questions, size_t count)
{
    assert_true(count == 1 && life == EXPORTER_LIFE + 1);
    asked = questions[0];
}

static void meet_the_exporters_next_life(uint64_t seat)
{
    asked = (struct router_question){0};
    rig.actions.ledger.ask_exporter = note_question;
    restart_with(
        (struct router_location){.key = 'a', .exporter = EXPORTER_LIFE, .seat = OTHER_SEAT});
    be_at((struct router_location){.key = 'a', .exporter = EXPORTER_LIFE + 1, .seat = seat});
    assert_false(rig_fence().let_go);
}

RIG_CASE(a_front_asks_an_exporters_successor_on_the_same_seat)
{
    meet_the_exporters_next_life(OTHER_SEAT);
    assert_true(asked.id.front == OTHER_LIFE && asked.id.number == 1);
    router_exporter_vouched(rig.router, rig.now, &asked);
    rig_expect("fence let go on none");
}

RIG_CASE(whose_word_that_it_has_settled_lifts_the_fence)
{
    meet_the_exporters_next_life(OTHER_SEAT);
    asked.has_settled = true;
    router_exporter_vouched(rig.router, rig.now, &asked);
    rig_expect("fence lifted on none");
}

RIG_CASE(it_asks_no_other)
{
    meet_the_exporters_next_life(0);
    assert_int_equal(asked.id.number, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_successor_takes_the_same_drivers_waking_as_its_letting_go),
        RIG_TEST(but_not_over_a_network),
        RIG_TEST(nor_another_process_on_the_same_path),
        RIG_TEST(unless_that_is_in_the_same_pod),
        RIG_TEST(and_not_even_then_if_the_old_process_can_be_seen),
        RIG_TEST(in_the_store_a_successor_knows_its_predecessor_by_the_seat),
        RIG_TEST(and_leaves_alone_a_front_whose_stream_may_be_open),
        RIG_TEST(an_exporter_vouches_for_its_last_life_step_by_step),
        RIG_TEST(an_exporter_with_no_file_offers_no_seat),
        RIG_TEST(a_front_asks_an_exporters_successor_on_the_same_seat),
        RIG_TEST(whose_word_that_it_has_settled_lifts_the_fence),
        RIG_TEST(it_asks_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
