#include "proxy/store/orchestrator/api_answer.h"

#include "proxy/base/text.h"

enum {
    MAX_QUOTED = 160
};

struct api_answer api_answer_of(int status, bytes body, const char *token)
{
    return (struct api_answer){
        .status = status, .body = body, .json = json_read(body), .token = token};
}

/* Kubernetes wraps its message in JSON, and Nomad does not. Other JSON may be anyone's secret,
 * even if it cannot be read: a conflict comes with the whole variable. */
static bytes message_of(const struct api_answer *answer)
{
    bytes body = text_trim(answer->body);
    bool is_plain = !answer->json && !bytes_begin(body, "{") && !bytes_begin(body, "[");
    return is_plain ? answer->body : json_text_at(answer->json, "message");
}

bool api_answer_says(const struct api_answer *answer, const char *words)
{
    bytes message = message_of(answer);
    return message.size && memmem(message.data, message.size, words, strlen(words));
}

void api_answer_explain(const struct api_answer *answer, const char *server, struct buffer *out)
{
    if (!answer->status) {
        buffer_format(out, "%s: %s", server, answer->problem);
        return;
    }
    buffer_format(out, "%s answered HTTP %d", server, answer->status);
    bytes rest = message_of(answer), line;
    if (answer->status < 300) {
        buffer_add_text(out, ", but not with what was asked for");
    } else if (answer->status < 400) {
        buffer_add_text(out, ", a redirect, which csimux does not follow");
    } else if (answer->token && api_answer_says(answer, answer->token)) {
        buffer_add_text(out, ", in words that hold the token");
    } else if (text_next_line(&rest, &line) && line.size) {
        buffer_add_text(out, ": ");
        text_add_plain(out, line, MAX_QUOTED);
    }
}
