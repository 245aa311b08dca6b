/* An orchestrator's answer, from its bytes to a verdict. The input is a byte that says where to cut
 * it in two, and then the answer. Each dialect judges it as the answer to each request. */
#include "proxy/net/http_reader.h"
#include "proxy/store/orchestrator/kubernetes.h"
#include "proxy/store/orchestrator/kubernetes_events.h"
#include "proxy/store/orchestrator/nomad.h"
#include "tests/fuzz/fuzz.h"

#define TOKEN "s3cr3t"
#define UUID "11111111-1111-1111-1111-111111111111"

static const struct record_address ADDRESS = {.namespace = "space", .name = "ledger"};

static void check_reason(struct buffer *reason, bool expected)
{
    assert((reason->size > 0) == expected && reason->size < 1024);
    assert(is_readable(buffer_bytes(reason)) && !contains(buffer_bytes(reason), bytes_of(TOKEN)));
    buffer_free(reason);
}

/* Whatever was accepted must be fit to write over. */
static void check_write_over(const struct dialect *dialect, const json_t *object)
{
    struct api_request request = dialect->write(&ADDRESS, object, bytes_of("next"));
    assert(bytes_are(dialect->record_in(request.body), "next"));
    assert(is_printable(buffer_bytes(&request.target)));
    buffer_free(&request.target);
    json_decref(request.body);
}

static void judge(const struct dialect *dialect, const char *place_text,
                  const struct api_answer *answer)
{
    struct buffer reason = {0};
    enum record_outcome read = dialect->judge_read(&ADDRESS, answer, &reason);
    check_reason(&reason, read == RECORD_FAILED);
    assert(read != RECORD_CONFLICT && (read != RECORD_ABSENT || answer->status == 404));
    if (read == RECORD_HELD)
        check_write_over(dialect, answer->json);

    for (int update = 0; update <= 1; update++) {
        enum record_outcome written =
            dialect->judge_write(&ADDRESS, update ? json_true() : NULL, answer, &reason);
        check_reason(&reason, written == RECORD_FAILED);
        assert(written != RECORD_ABSENT && (written != RECORD_HELD || read == RECORD_HELD));
    }

    struct place place = place_parse(place_text);
    enum router_place verdict = dialect->judge_place(&place, answer, &reason);
    check_reason(&reason, verdict == ROUTER_PLACE_UNKNOWN);
    assert(verdict != ROUTER_PLACE_ENDED || answer->status / 100 == 2);
    if (!dialect->node_in_doubt)
        return;

    bytes node = dialect->node_in_doubt(answer);
    assert(!node.size || (node.size == strlen(UUID) && is_printable(node)));
    bool is_gone = dialect->node_is_gone(answer, &reason);
    check_reason(&reason, !is_gone && answer->status != 200);
    assert(!is_gone || answer->status == 404);
}

/* Whatever the look-up gives, the Event stays about its own volume, and can be sent. */
static void check_event(const struct api_answer *answer, const char *text)
{
    struct buffer body = {0};
    json_t *event = kubernetes_event_new(bytes_of("data"), KUBERNETES_EVENT_FENCED, text);
    kubernetes_event_take_uid(event, answer);
    json_write(&body, event);
    event = parse_json(buffer_bytes(&body));
    assert(bytes_are(json_text_at(json_object_get(event, "involvedObject"), "name"), "data"));
    json_decref(event);
    buffer_free(&body);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bytes input = {data, size};
    bytes first = take_chunk(&input);
    struct http_reader reader = {0};
    http_reader_start(&reader);
    if (first.size)
        http_reader_feed(&reader, first);
    if (input.size)
        http_reader_feed(&reader, input);
    http_reader_feed(&reader, (bytes){0});
    assert(reader.complete == !reader.problem && !reader.reusable);

    if (reader.complete) {
        const char *text = buffer_text(&reader.answer.body);
        struct api_answer answer =
            api_answer_of(reader.answer.status, buffer_bytes(&reader.answer.body), TOKEN);
        judge(&NOMAD_DIALECT, "nomad/" UUID, &answer);
        judge(&KUBERNETES_DIALECT, "kubernetes/space/pod/" UUID, &answer);
        if (json_object_get(answer.json, "items"))
            check_event(&answer, text);
        json_decref(answer.json);
    }
    http_reader_free(&reader);
    return 0;
}
