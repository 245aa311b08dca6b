#include "proxy/cli/check_command.h"

#include "proxy/base/text.h"
#include "proxy/cli/status_client.h"
#include "proxy/core/wording.h"

enum {
    LONGEST_SUMMARY = 16 * 1024
};

int check_command(struct options *options, struct buffer *error)
{
    struct buffer line = {0}, problem = {0};
    json_t *status = status_client_ask(options, &problem);
    enum health health = HEALTH_HEALTHY;
    while (health < HEALTH_DOWN &&
           !bytes_are(json_text_at(status, "health"), wording_health_word(health)))
        health++;
    if (status)
        text_add_plain(&line, json_text_at(status, "summary"), LONGEST_SUMMARY);
    else
        buffer_format(&line, "down: %s", buffer_text(&problem)); /* checkers show stdout */
    puts(buffer_text(&line));
    json_decref(status);
    buffer_free(&line);
    buffer_free(&problem);
    return (int)health;
}
