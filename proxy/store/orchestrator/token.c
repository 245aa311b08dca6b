#include "proxy/store/orchestrator/token.h"

#include "proxy/base/log.h"
#include "proxy/base/memory.h"
#include "proxy/base/text.h"
#include "proxy/base/watch.h"

const char *token_set(struct token *token, bytes text)
{
    if (text.size && memchr(text.data, 0, text.size))
        return "it holds a NUL byte; if it is UTF-16, save it as UTF-8";
    bytes word = {0};
    for (bytes line; text_next_line(&text, &line);) {
        line = text_trim(line);
        if (line.size && word.size)
            return "it has more than one line";
        word = line.size ? line : word;
    }
    if (word.size == 0)
        return "it is empty";
    if (word.size > TOKEN_MAX_SIZE)
        return "it is larger than 16 KiB";
    for (size_t i = 0; i < word.size; i++) {
        if (word.data[i] <= ' ' || word.data[i] > '~')
            return "a token is one word of printable ASCII";
    }
    free(token->text);
    token->text = memcpy(memory_zeroed(word.size + 1), word.data, word.size);
    return NULL;
}

static const char *read_file(struct token *token)
{
    struct buffer content = {0};
    const char *problem = buffer_read_file(&content, token->path, TOKEN_MAX_SIZE);
    if (!problem)
        problem = token_set(token, buffer_bytes(&content));
    buffer_free(&content);
    return problem;
}

static bool reload(void *context, bool retry)
{
    struct token *token = context;
    const char *problem = read_file(token);
    if (problem && !retry)
        log_repeating(LOG_WARN, "kept the earlier token for the orchestrator",
                      LOG_TEXT("file", token->path), LOG_TEXT("error", problem));
    return !problem;
}

const char *token_follow_file(struct token *token, const char *path)
{
    token->path = path;
    token->watch = watch_new(&path, 1, reload, token);
    return read_file(token);
}

void token_refresh(struct token *token)
{
    watch_reload_now(token->watch);
}

void token_free(struct token *token)
{
    watch_free(token->watch);
    free(token->text);
    *token = (struct token){0};
}
