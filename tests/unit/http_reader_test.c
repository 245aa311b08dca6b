/* Which headers count as the answer's, however the bytes are cut. */
#include "proxy/net/http_reader.h"
#include "tests/unit/proxy_checks.h"

#define STRAYS "X-Nomad-NextToken: stray\r\nRetry-After: 5\r\nLast: 1\r\n\r\n"

static void check_no_stray_is_taken(const char *text)
{
    bytes whole = bytes_of(text);
    for (size_t cut = 1; cut < whole.size; cut++) {
        struct http_reader reader = {0};
        http_reader_start(&reader);
        http_reader_feed(&reader, (bytes){whole.data, cut});
        http_reader_feed(&reader, bytes_after(whole, cut));
        assert_true(reader.complete && reader.reusable);
        assert_int_equal(reader.answer.status, 200);
        assert_true(bytes_are(buffer_bytes(&reader.answer.body), "[]"));
        assert_int_equal(reader.answer.next_token.size, 0);
        assert_int_equal(reader.answer.retry_after, 0);
        http_reader_free(&reader);
    }
}

static void an_interim_answer_leaves_nothing_behind(void **state)
{
    check_no_stray_is_taken("HTTP/1.1 103 x\r\n" STRAYS
                            "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n[]");
}

static void trailers_are_not_headers(void **state)
{
    check_no_stray_is_taken("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
                            "2\r\n[]\r\n0\r\n" STRAYS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_interim_answer_leaves_nothing_behind),
        cmocka_unit_test(trailers_are_not_headers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
