#include "proxy/net/http_reader.h"

#include "proxy/base/memory.h"
#include "proxy/base/text.h"

#include <strings.h>
#include <time.h>

static struct http_reader *reader_of(http_parser *parser)
{
    return CONTAINER_OF(parser, struct http_reader, parser);
}

static void take_header(struct http_reader *reader)
{
    const char *name = buffer_text(&reader->header_name),
               *text = buffer_text(&reader->header_value);
    bytes value = text_trim(buffer_bytes(&reader->header_value));
    uint64_t seconds;
    struct tm date = {0};
    if (strcasecmp(name, "retry-after") == 0 && text_to_number(value, UINT32_MAX, &seconds))
        reader->answer.retry_after = (router_time)seconds * ROUTER_SECOND;
    if (strcasecmp(name, "date") == 0 && strptime(text, "%a, %d %b %Y %H:%M:%S GMT", &date))
        reader->answer.date = timegm(&date);
    if (strcasecmp(name, "x-nomad-nexttoken") == 0 && !reader->answer.next_token.size)
        buffer_add(&reader->answer.next_token, value.data, value.size);
}

static bool is_interim(const http_parser *parser)
{
    return parser->status_code / 100 == 1;
}

static void end_header(http_parser *parser)
{
    struct http_reader *reader = reader_of(parser);
    if (!is_interim(parser) && !(parser->flags & F_TRAILING))
        take_header(reader);
    reader->header_name.size = reader->header_value.size = 0;
    reader->in_value = false;
}

/* Returns 1 if no body can follow. http-parser would go by Content-Length, whatever the status. */
static int on_headers_end(http_parser *parser)
{
    end_header(parser);
    if (parser->status_code < 100)
        return -1;
    return is_interim(parser) || parser->status_code == 204 || parser->status_code == 304;
}

static int on_header_name(http_parser *parser, const char *data, size_t size)
{
    if (reader_of(parser)->in_value)
        end_header(parser);
    buffer_add(&reader_of(parser)->header_name, data, size);
    return 0;
}

static int on_header_value(http_parser *parser, const char *data, size_t size)
{
    reader_of(parser)->in_value = true;
    buffer_add(&reader_of(parser)->header_value, data, size);
    return 0;
}

static int on_body(http_parser *parser, const char *data, size_t size)
{
    struct buffer *body = &reader_of(parser)->answer.body;
    if (size > HTTP_MAX_BODY - body->size)
        return -1;
    buffer_add(body, data, size);
    return 0;
}

static int on_complete(http_parser *parser)
{
    struct http_reader *reader = reader_of(parser);
    if (is_interim(parser))
        return 0;
    reader->answer.status = parser->status_code;
    reader->complete = true;
    reader->reusable = http_should_keep_alive(parser);
    http_parser_pause(parser, 1);
    return 0;
}

void http_answer_free(struct http_answer *answer)
{
    buffer_free(&answer->next_token);
    buffer_free(&answer->body);
}

bool http_answer_asks_to_wait(const struct http_answer *answer)
{
    return (answer->status == 429 || answer->status == 503) && answer->retry_after > 0;
}

void http_reader_start(struct http_reader *reader)
{
    http_reader_free(reader);
    http_parser_init(&reader->parser, HTTP_RESPONSE);
}

void http_reader_free(struct http_reader *reader)
{
    buffer_free(&reader->header_name);
    buffer_free(&reader->header_value);
    http_answer_free(&reader->answer);
    *reader = (struct http_reader){0};
}

void http_reader_feed(struct http_reader *reader, bytes input)
{
    static const http_parser_settings CALLBACKS = {.on_header_field = on_header_name,
                                                   .on_header_value = on_header_value,
                                                   .on_headers_complete = on_headers_end,
                                                   .on_body = on_body,
                                                   .on_message_complete = on_complete};
    if (reader->complete || reader->problem) {
        reader->reusable = false;
        return;
    }
    reader->begun |= input.size > 0;
    size_t used =
        http_parser_execute(&reader->parser, &CALLBACKS, (const char *)input.data, input.size);
    enum http_errno error = HTTP_PARSER_ERRNO(&reader->parser);
    if (reader->complete)
        reader->reusable &= input.size > 0 && used == input.size;
    else if (input.size == 0)
        reader->problem =
            reader->begun ? "the answer was cut short" : "the connection was closed with no answer";
    else if (error == HPE_CB_body)
        reader->problem = "the answer is larger than 4 MiB";
    else if (error == HPE_HEADER_OVERFLOW)
        reader->problem = "the answer's headers are larger than 80 KiB";
    else if (error != HPE_OK || reader->parser.upgrade)
        reader->problem = "the answer is not HTTP/1.1";
}
