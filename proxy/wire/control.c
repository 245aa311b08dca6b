#include "proxy/wire/control.h"

#include "proxy/base/text.h"
#include "proxy/wire/exact_json.h"
#include "proxy/wire/grpc.h"

#include <inttypes.h>
#include <stdio.h>

static struct request *new_request(const char *path, json_t *message)
{
    struct buffer text = {0};
    json_write(&text, message);
    struct request *request = request_new(&csi_methods[CSI_CONTROL]);
    buffer_add_text(&request->path, path);
    grpc_add_prefix(&request->body, text.size);
    buffer_add(&request->body, text.data, text.size);
    request->complete = true;
    buffer_free(&text);
    return request;
}

struct reply *control_new_reply(json_t *message)
{
    struct buffer text = {0};
    json_write(&text, message);
    struct reply *reply = reply_new_message(buffer_bytes(&text));
    reply_recharge(reply);
    buffer_free(&text);
    return reply;
}

struct request *control_audit_request(void)
{
    return new_request(CONTROL_AUDIT, json_object());
}

static json_t *read_body(const struct buffer *body)
{
    bytes message;
    bool readable =
        body->size <= CONTROL_MAX_MESSAGE && grpc_single_message(buffer_bytes(body), &message);
    return readable ? json_read(message) : NULL;
}

/* The digests are enough. Release 0.2.0 goes by the ids, and passes over a question with none. */
static json_t *question_to_json(const struct router_question *question)
{
    json_t *item =
        json_pack("{so sI so s[oI]}", "front", exact_from_u64(question->id.front), "number",
                  (json_int_t)question->id.number, "call", exact_from_kind(question->key.kind),
                  "digests", exact_from_u64(question->key.volume), (json_int_t)question->key.node);
    if (question->volume.size)
        json_object_update_new(item,
                               json_pack("{so so}", "volume", exact_from_bytes(question->volume),
                                         "node", exact_from_bytes(question->node)));
    return item;
}

struct request *control_vouch_request(uint64_t life, const struct router_question *questions,
                                      size_t count)
{
    json_t *attempts = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(attempts, question_to_json(&questions[i]));
    return new_request(CONTROL_VOUCH,
                       json_pack("{so so}", "life", exact_from_u64(life), "attempts", attempts));
}

static bool read_key(const json_t *item, struct router_key *key)
{
    const json_t *digests = json_object_get(item, "digests");
    uint64_t node_digest;
    if (digests) {
        bool readable = exact_to_count(json_array_get(digests, 1), UINT32_MAX, &node_digest);
        key->node = (uint32_t)node_digest;
        return readable && exact_to_u64(json_array_get(digests, 0), &key->volume);
    }
    struct buffer volume = {0}, node = {0};
    bool readable = exact_to_bytes(json_object_get(item, "volume"), &volume) &&
                    exact_to_bytes(json_object_get(item, "node"), &node);
    *key = router_key_of(key->kind, buffer_bytes(&volume), buffer_bytes(&node));
    buffer_free(&volume);
    buffer_free(&node);
    return readable;
}

static bool read_question(const json_t *item, struct router_question *question)
{
    *question =
        (struct router_question){.has_settled = json_is_true(json_object_get(item, "settled"))};
    return exact_to_u64(json_object_get(item, "front"), &question->id.front) &&
           exact_to_count(json_object_get(item, "number"), INT64_MAX, &question->id.number) &&
           exact_to_kind(json_object_get(item, "call"), &question->key.kind) &&
           read_key(item, &question->key);
}

struct reply *control_vouch_answer(const struct request *request,
                                   bool (*is_over)(void *, uint64_t life, struct router_question *),
                                   void *context)
{
    json_t *message = read_body(&request->body);
    uint64_t life;
    if (!exact_to_u64(json_object_get(message, "life"), &life)) {
        json_decref(message);
        return NULL;
    }
    json_t *asked = json_object_get(message, "attempts"), *over = json_array();
    struct router_question question;
    for (size_t i = 0; i < json_array_size(asked); i++) {
        json_t *item = json_array_get(asked, i);
        if (!read_question(item, &question) || !is_over(context, life, &question))
            continue;
        json_object_set_new(item, "settled", json_boolean(question.has_settled));
        json_array_append(over, item);
    }
    json_decref(message);
    return control_new_reply(json_pack("{so}", "over", over));
}

void control_each_vouched(const struct reply *reply,
                          void (*visit)(void *, const struct router_question *), void *context)
{
    json_t *message = read_body(&reply->body), *over = json_object_get(message, "over");
    struct router_question question;
    for (size_t i = 0; i < json_array_size(over); i++) {
        if (read_question(json_array_get(over, i), &question))
            visit(context, &question);
    }
    json_decref(message);
}

struct request *control_subject_request(const char *method, bytes volume, bytes node)
{
    return new_request(method, json_pack("{so so}", "volume", exact_from_bytes(volume), "node",
                                         exact_from_bytes(node)));
}

bool control_read_subject(const struct request *request, struct buffer *volume, struct buffer *node)
{
    json_t *message = read_body(&request->body);
    bool readable = exact_to_bytes(json_object_get(message, "volume"), volume) && volume->size &&
                    exact_to_bytes(json_object_get(message, "node"), node);
    json_decref(message);
    return readable;
}

struct reply *control_unfence_answer(struct control_unfenced result)
{
    return control_new_reply(
        json_pack("{sI sI sb}", "lifted", (json_int_t)result.lifted, "exporters_unreached",
                  (json_int_t)result.exporters_unreached, "unshared", result.is_unshared));
}

bool control_read_unfenced(const struct reply *reply, struct control_unfenced *result)
{
    json_t *message = read_body(&reply->body);
    bool readable =
        exact_to_count(json_object_get(message, "lifted"), UINT32_MAX, &result->lifted) &&
        exact_to_count(json_object_get(message, "exporters_unreached"), UINT32_MAX,
                       &result->exporters_unreached);
    result->is_unshared = json_is_true(json_object_get(message, "unshared"));
    json_decref(message);
    return readable;
}

bytes control_write_consent(const struct router_consent *consent,
                            char storage[CONTROL_CONSENT_SIZE])
{
    snprintf(storage, CONTROL_CONSENT_SIZE, "%" PRIx64 ".%" PRIx64 ".%" PRIx64, consent->life,
             (uint64_t)consent->as_of, consent->claims);
    return bytes_of(storage);
}

bool control_read_consent(bytes value, struct router_consent *consent)
{
    uint64_t as_of = 0;
    bool is_readable = text_take_hex(&value, &consent->life) && text_take_hex(&value, &as_of) &&
                       text_take_hex(&value, &consent->claims) && consent->life;
    consent->as_of = (router_time)as_of;
    return is_readable;
}
