#include "proxy/wire/csi.h"
#include "tests/unit/proxy_checks.h"

#define VOLUME_AND_NODE "\012\001v\022\001n"
#define SECRET(key, value) "\032\006\012\001" key "\022\001" value

#define CONTEXT(key, value) "\062\006\012\001" key "\022\001" value
#define MODE(mode) "\032\004\032\002\010" mode

static bool same_call(size_t method, bytes a, bytes b)
{
    struct buffer keys[2] = {0};
    struct csi_keys read[2];
    for (int i = 0; i < 2; i++)
        assert_int_equal(csi_read_keys(&csi_methods[method], i ? b : a, &keys[i], &read[i]),
                         CSI_KEYS_READ);
    bool same = read[0].volume_size == read[1].volume_size &&
                read[0].node_size == read[1].node_size &&
                bytes_same(buffer_bytes(&keys[0]), buffer_bytes(&keys[1]));
    buffer_free(&keys[0]);
    buffer_free(&keys[1]);
    return same;
}

static bool same_unpublish(bytes a, bytes b)
{
    return same_call(CSI_UNPUBLISH, a, b);
}

static void publishes_are_the_same_only_if_a_driver_would_see_no_difference(void **state)
{
    assert_true(same_call(CSI_PUBLISH, BYTES(VOLUME_AND_NODE CONTEXT("a", "1") CONTEXT("b", "2")),
                          BYTES(VOLUME_AND_NODE CONTEXT("b", "2") CONTEXT("a", "1"))));
    const bytes different[] = {
        BYTES(VOLUME_AND_NODE),
        BYTES(VOLUME_AND_NODE CONTEXT("a", "1")),
        BYTES(VOLUME_AND_NODE MODE("\001")),
        BYTES(VOLUME_AND_NODE MODE("\002")),
        BYTES(VOLUME_AND_NODE "\040\001"), /* readonly */
        BYTES(VOLUME_AND_NODE "\050\001"), /* secrets, of the wrong type */
        BYTES(VOLUME_AND_NODE "\050\002"),
    };
    for (size_t i = 0; i < COUNT_OF(different); i++) {
        for (size_t j = 0; j < COUNT_OF(different); j++)
            assert_int_equal(same_call(CSI_PUBLISH, different[i], different[j]), i == j);
    }
}

static void only_the_three_multi_node_modes_count(void **state)
{
    for (char mode = 0; mode < 9; mode++) {
        char message[] = VOLUME_AND_NODE MODE("?");
        message[sizeof message - 2] = mode;
        struct buffer keys = {0};
        struct csi_keys read;
        csi_read_keys(&csi_methods[CSI_PUBLISH], (bytes){(uint8_t *)message, sizeof message - 1},
                      &keys, &read);
        assert_int_equal(read.multi_node, mode == 3 || mode == 4 || mode == 5);
        buffer_free(&keys);
    }
}

#define NAME "\012\001v"
#define PAIR(tag, key, value) tag "\006\012\001" key "\022\001" value
#define PARAMETER(key) PAIR("\042", key, "1")
#define CREATE_SECRET(key) PAIR("\052", key, "1")
#define MUTABLE(key) PAIR("\102", key, "1")
#define TOPOLOGY(tag, one, two) tag "\020" PAIR("\012", one, "1") PAIR("\012", two, "1")
#define REQUIRE(one, two) "\072\044" TOPOLOGY("\012", one, two) TOPOLOGY("\022", one, two)
#define PREFER(first, second) "\072\044" TOPOLOGY("\022", first, "z") TOPOLOGY("\022", second, "z")
#define MAPS(one, two)                                                                             \
    PARAMETER(one)                                                                                 \
    PARAMETER(two) CREATE_SECRET(one) CREATE_SECRET(two) REQUIRE(one, two) MUTABLE(one) MUTABLE(two)

static void a_creates_retry_is_the_same_whatever_the_order_of_its_maps(void **state)
{
    size_t create = csi_index(csi_find_method(BYTES("/csi.v1.Controller/CreateVolume")));
    assert_true(same_call(create, BYTES(NAME MAPS("a", "b")), BYTES(NAME MAPS("b", "a"))));
    const bytes different[] = {
        BYTES(NAME),
        BYTES(NAME "\022\002\010\001"), /* a size */
        BYTES(NAME "\022\002\010\002"),
        BYTES(NAME PARAMETER("a")),
        BYTES(NAME CREATE_SECRET("a")),
        BYTES(NAME MUTABLE("a")),
        BYTES(NAME REQUIRE("a", "b")),
        BYTES(NAME PREFER("a", "b")), /* a list, whose order counts */
        BYTES(NAME PREFER("b", "a")),
        BYTES(NAME "\040\001"), /* parameters, of the wrong type */
        BYTES(NAME "\040\002"),
    };
    for (size_t i = 0; i < COUNT_OF(different); i++) {
        for (size_t j = 0; j < COUNT_OF(different); j++)
            assert_int_equal(same_call(create, different[i], different[j]), i == j);
    }
}

static bool takes(bytes publish)
{
    struct buffer keys = {0};
    struct csi_keys read;
    assert_int_equal(csi_read_keys(&csi_methods[CSI_PUBLISH], publish, &keys, &read),
                     CSI_KEYS_READ);
    buffer_free(&keys);
    return read.takes;
}

#define FORCE(size, value) "\062" size "\012\014force-attach\022" value
#define FORCE_TRUE FORCE("\024", "\004true")
#define FORCE_FALSE FORCE("\025", "\005false")

static void force_attach_in_the_context_takes_the_disk(void **state)
{
    assert_true(takes(BYTES(VOLUME_AND_NODE FORCE_TRUE)));
    assert_true(takes(BYTES(VOLUME_AND_NODE CONTEXT("a", "0") FORCE("\021", "\0011"))));
    assert_true(takes(BYTES(VOLUME_AND_NODE FORCE_FALSE FORCE_TRUE)));
    assert_false(takes(BYTES(VOLUME_AND_NODE FORCE_TRUE FORCE_FALSE)));
    assert_false(takes(BYTES(VOLUME_AND_NODE CONTEXT("a", "1"))));
}

static void the_order_of_secrets_and_fields_does_not_matter(void **state)
{
    assert_true(same_unpublish(BYTES(VOLUME_AND_NODE SECRET("a", "1") SECRET("b", "2")),
                               BYTES(SECRET("b", "2") VOLUME_AND_NODE SECRET("a", "1"))));
}

static void any_other_difference_does(void **state)
{
    assert_false(same_unpublish(BYTES(VOLUME_AND_NODE SECRET("a", "1")),
                                BYTES(VOLUME_AND_NODE SECRET("a", "2"))));
    /* Of two entries with one key, the driver takes the last. */
    assert_false(same_unpublish(BYTES(VOLUME_AND_NODE SECRET("a", "1") SECRET("a", "2")),
                                BYTES(VOLUME_AND_NODE SECRET("a", "2") SECRET("a", "1"))));
    assert_false(same_unpublish(BYTES(VOLUME_AND_NODE), BYTES(VOLUME_AND_NODE "\110\001")));
    assert_false(same_unpublish(BYTES("\012\003v\000x"), BYTES("\012\003v\000y")));
}

static void every_method_is_found_by_its_path(void **state)
{
    for (size_t i = 0; i < CSI_METHODS; i++) {
        assert_non_null(csi_methods[i].name);
        assert_ptr_equal(csi_find_method(csi_methods[i].path), &csi_methods[i]);
    }
    assert_true(csi_is(csi_find_method(BYTES("/csi.v1.Node/NodeNewThing")), CSI_NODE));
    assert_true(csi_is(csi_find_method(BYTES("/csi.v1.Controller/NewThing")), CSI_OTHER));
}

static void a_request_without_a_volume_has_no_key(void **state)
{
    struct buffer keys = {0};
    struct csi_keys read;
    const bytes cases[] = {BYTES(""), BYTES("\022\001n"), BYTES("\012\005v")};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(csi_read_keys(&csi_methods[CSI_PUBLISH], cases[i], &keys, &read),
                         CSI_KEYS_UNREADABLE);
    assert_int_equal(keys.size, 0);
}

static void a_flood_of_tiny_fields_is_told_from_an_unreadable_request(void **state)
{
    struct buffer message = {0}, keys = {0};
    buffer_add_text(&message, VOLUME_AND_NODE);
    for (int i = 0; i < 500000; i++)
        buffer_add_text(&message, "\110\001");
    struct csi_keys read;
    assert_int_equal(csi_read_keys(&csi_methods[CSI_PUBLISH], buffer_bytes(&message), &keys, &read),
                     CSI_KEYS_TOO_MANY_FIELDS);
    buffer_free(&message);
}

static void probe_is_ready_unless_it_says_false(void **state)
{
    bool ready;
    assert_true(csi_read_probe(BYTES(""), &ready) && ready);
    assert_true(csi_read_probe(BYTES("\012\002\010\001"), &ready) && ready);
    assert_true(csi_read_probe(BYTES("\012\000"), &ready) && !ready);
    assert_false(csi_read_probe(BYTES("\012\002"), &ready));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_order_of_secrets_and_fields_does_not_matter),
        cmocka_unit_test(any_other_difference_does),
        cmocka_unit_test(publishes_are_the_same_only_if_a_driver_would_see_no_difference),
        cmocka_unit_test(only_the_three_multi_node_modes_count),
        cmocka_unit_test(a_creates_retry_is_the_same_whatever_the_order_of_its_maps),
        cmocka_unit_test(force_attach_in_the_context_takes_the_disk),
        cmocka_unit_test(every_method_is_found_by_its_path),
        cmocka_unit_test(a_request_without_a_volume_has_no_key),
        cmocka_unit_test(a_flood_of_tiny_fields_is_told_from_an_unreadable_request),
        cmocka_unit_test(probe_is_ready_unless_it_says_false),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
