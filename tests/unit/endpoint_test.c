#include "proxy/net/endpoint.h"
#include "tests/unit/proxy_checks.h"

static void spellings_of_one_endpoint_have_one_name(void **state)
{
    const char *cases[][2] = {
        {"unix:///run/a.sock", "unix:///run/a.sock"},
        {"unix:/run/a.sock", "unix:///run/a.sock"},
        {"UNIX://run/a.sock/", "unix:///run/a.sock"},
        {"/run//a.sock", "unix:///run/a.sock"},
        {"a.sock", "unix:a.sock"},
        {"TCP://LocalHost:09/", "tcp://localhost:9"},
        {"tls://[0:0::1]:9", "tls://[::1]:9"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct endpoint endpoint;
        assert_null(endpoint_parse(&endpoint, bytes_of(cases[i][0]), false));
        assert_string_equal(endpoint.name, cases[i][1]);
    }
}

static void mistakes_are_named(void **state)
{
    const char *cases[][2] = {
        {"unix://", "empty"},         {"host:9", "scheme"},       {"http://h:9", "scheme"},
        {"tcp://h", "port"},          {"tcp://[::1]", "port"},    {"tcp://h:0", "port"},
        {"tcp://h:65536", "port"},    {"tcp://:9", "host"},       {"tcp://::1:9", "brackets"},
        {"tcp://1.2.3:9", "address"}, {"tcp://u@h:9", "neither"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct endpoint endpoint;
        const char *problem = endpoint_parse(&endpoint, bytes_of(cases[i][0]), false);
        assert_true(problem && strstr(problem, cases[i][1]));
    }
}

static void a_socket_path_holds_107_bytes(void **state)
{
    uint8_t path[108];
    memset(path, 'x', sizeof path);
    path[0] = '/';
    struct endpoint endpoint;
    assert_null(endpoint_parse(&endpoint, (bytes){path, 107}, true));
    assert_non_null(endpoint_parse(&endpoint, (bytes){path, 108}, true));
}

static void plaintext_is_for_loopback_only(void **state)
{
    const char *cases[] = {"tcp://127.9.9.9:1", "tcp://[::1]:1", "tcp://localhost:1",
                           "tcp://192.0.2.1:1", "tcp://[::]:1",  "tcp://localhost.example:1"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct endpoint endpoint;
        assert_null(endpoint_parse(&endpoint, bytes_of(cases[i]), true));
        assert_int_equal(endpoint_check_security(&endpoint, false, false) == NULL, i < 3);
        assert_null(endpoint_check_security(&endpoint, true, false));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_of_one_endpoint_have_one_name),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(a_socket_path_holds_107_bytes),
        cmocka_unit_test(plaintext_is_for_loopback_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
