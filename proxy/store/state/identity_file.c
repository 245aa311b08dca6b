#include "proxy/store/state/identity_file.h"

#include "proxy/base/log.h"
#include "proxy/base/text.h"
#include "proxy/wire/grpc.h"

#include <unistd.h>

#define FORMAT_NAME "csimux-identity "
#define FIRST_LINE FORMAT_NAME "1"
#define DAMAGED "it is damaged"
enum {
    MAX_FILE_SIZE = IDENTITY_METHODS * 2 * MAX_IDENTITY_ANSWER + 1024
};

static uint32_t checksum(bytes text)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < text.size; i++)
        hash = (hash ^ text.data[i]) * 16777619U;
    return hash;
}

void identity_file_encode(struct buffer *out, const struct identity *identity)
{
    buffer_add_text(out, FIRST_LINE "\n");
    for (size_t method = 0; method < IDENTITY_METHODS; method++) {
        const struct reply *answer = identity->answers[method];
        if (!answer)
            continue;
        buffer_format(out, "%s %d ", csi_methods[method].name, answer->code);
        for (size_t i = 0; i < answer->body.size; i++)
            buffer_format(out, "%02x", answer->body.data[i]);
        buffer_add_char(out, '\n');
    }
    buffer_format(out, "end %u\n", checksum(buffer_bytes(out)));
}

static bytes take_word(bytes *line)
{
    bytes word = {line->data, 0};
    while (word.size < line->size && line->data[word.size] != ' ')
        word.size++;
    *line = bytes_after(*line, word.size + (word.size < line->size));
    return word;
}

static bool decode_answer(struct identity *identity, bytes line)
{
    bytes name = take_word(&line);
    size_t method = 0;
    while (method < IDENTITY_METHODS && !bytes_are(name, csi_methods[method].name))
        method++;
    uint64_t code;
    if (method == IDENTITY_METHODS || !text_to_number(take_word(&line), GRPC_CODES, &code))
        return false;

    struct reply *reply = reply_new();
    reply->code = (int)code;
    for (; line.size >= 2; line = bytes_after(line, 2)) {
        int high = text_hex_digit(line.data[0]), low = text_hex_digit(line.data[1]);
        if (high < 0 || low < 0)
            break;
        buffer_add_char(&reply->body, (char)(high * 16 + low));
    }
    bool learned = line.size == 0 && identity_learn(identity, method, reply);
    reply_drop(reply);
    return learned;
}

const char *identity_file_decode(struct identity *identity, bytes text)
{
    bytes rest = text, line;
    if (!text_next_line(&rest, &line) || !bytes_begin(line, FORMAT_NAME))
        return DAMAGED;
    if (!bytes_are(line, FIRST_LINE))
        return "its format is from a later release";

    while (text_next_line(&rest, &line)) {
        if (bytes_begin(line, "end ")) {
            uint64_t expected;
            if (rest.size == 0 && identity->answers[CSI_PLUGIN_INFO] &&
                text_to_number(bytes_after(line, 4), UINT32_MAX, &expected) &&
                expected == checksum((bytes){text.data, (size_t)(line.data - text.data)}))
                return NULL;
            break;
        }
        if (!decode_answer(identity, line))
            break;
    }
    identity_clear(identity);
    return DAMAGED;
}

void identity_file_load(const char *directory, struct identity *identity)
{
    struct buffer path = {0}, text = {0};
    buffer_format(&path, "%s/" IDENTITY_FILE, directory);
    if (access(buffer_text(&path), F_OK) == 0) {
        const char *problem = buffer_read_file(&text, buffer_text(&path), MAX_FILE_SIZE);
        if (!problem)
            problem = identity_file_decode(identity, buffer_bytes(&text));
        if (problem)
            log_line(LOG_WARN, "state file ignored", LOG_TEXT("file", buffer_text(&path)),
                     LOG_TEXT("reason", problem));
    }
    buffer_free(&path);
    buffer_free(&text);
}
