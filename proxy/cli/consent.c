#include "proxy/cli/consent.h"

#include "proxy/base/text.h"

#include <stdio.h>
#include <strings.h>
#include <unistd.h>

enum {
    LONGEST_ID = 8192
};

bool consent_can_be_had(const struct options *options, const char *command, struct buffer *error)
{
    if (options->yes || isatty(STDIN_FILENO))
        return true;
    buffer_format(error,
                  "there is no terminal to ask on, as kubectl exec -it gives; or pass --yes to %s",
                  command);
    return false;
}

bool consent_given(const struct options *options, const char *question, ...)
{
    if (options->yes)
        return true;
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, question);
    buffer_vformat(&text, question, arguments);
    va_end(arguments);
    fprintf(stderr, "%s [y/N] ", buffer_text(&text));
    buffer_free(&text);

    char answer[16] = "";
    if (!fgets(answer, sizeof answer, stdin))
        return false;
    answer[strcspn(answer, "\r\n")] = '\0';
    return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
}

void consent_add_subject(struct buffer *out, bytes volume, bytes node, const char *preposition)
{
    buffer_add_text(out, "volume ");
    text_add_word(out, volume, LONGEST_ID);
    buffer_format(out, node.size ? " %s node " : " %s every node", preposition);
    if (node.size)
        text_add_word(out, node, LONGEST_ID);
}
