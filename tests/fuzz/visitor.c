#include "proxy/report/http.h"
#include "tests/fuzz/stage.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define MARKUP "<x>" /* which no answer has, unless it repeats the request */

static struct http *server;
static struct sockaddr_un address;
static socklen_t address_size;
static int visitor = -1;
static struct buffer heard;

static void hang_up(void)
{
    assert(!contains(buffer_bytes(&heard), bytes_of(MARKUP)));
    assert(!heard.size || bytes_begin(buffer_bytes(&heard), "HTTP/"));
    for (size_t i = 0; i < heard.size; i++)
        assert(heard.data[i] >= ' ' || heard.data[i] == '\r' || heard.data[i] == '\n');
    buffer_free(&heard);
    if (visitor >= 0)
        close(visitor);
    visitor = -1;
}

/* Bound to no name, a unix socket gets an abstract one. */
static void start_server(void)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    address = (struct sockaddr_un){.sun_family = AF_UNIX};
    address_size = sizeof address;
    assert(bind(fd, (struct sockaddr *)&address, sizeof address.sun_family) == 0);
    assert(listen(fd, 128) == 0 &&
           getsockname(fd, (struct sockaddr *)&address, &address_size) == 0);
    signal(SIGPIPE, SIG_IGN); /* as csimux does when it starts */
    server = http_start(fd, stage_core, 2);
}

static void say(bytes text)
{
    if (!server)
        start_server();
    if (visitor < 0) {
        visitor = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
        assert(connect(visitor, (struct sockaddr *)&address, address_size) == 0);
    }
    send(visitor, text.data, text.size, MSG_NOSIGNAL); /* csimux may have hung up */
}

void visitor_speak(bytes *input)
{
    static const char *const methods[] = {"GET ", "HEAD ", "POST ", "CONNECT ", ""};
    static const char *const targets[] = {"/",
                                          "/healthz",
                                          "/livez",
                                          "/metrics",
                                          "/status",
                                          "/status?all",
                                          "/status?format=text",
                                          "http://a/",
                                          ("/" MARKUP),
                                          ""};
    static const char *const versions[] = {" HTTP/1.1\r\n", " HTTP/1.0\r\n", ""};
    static const char *const endings[] = {"\r\n",
                                          "Connection: close\r\n\r\n",
                                          "Transfer-Encoding: chunked\r\n\r\n",
                                          "Content-Length: 9\r\nExpect: 100-continue\r\n\r\n",
                                          ("Host: " MARKUP "\r\n\r\n"),
                                          ""};
    uint8_t shape = take_byte(input);
    if (shape % 2)
        hang_up();
    struct buffer text = {0};
    buffer_add_text(&text, TAKE_ONE_OF(input, methods));
    buffer_add_text(&text, TAKE_ONE_OF(input, targets));
    bytes more = take_chunk(input);
    buffer_add(&text, more.data, more.size);
    buffer_add_text(&text, TAKE_ONE_OF(input, versions));
    buffer_add_text(&text, TAKE_ONE_OF(input, endings));
    more = take_chunk(input);
    for (int left = shape / 2 == 1 ? 300 : 1; left; left--) /* enough to pass every limit */
        buffer_add(&text, more.data, more.size);
    say(buffer_bytes(&text));
    buffer_free(&text);
}

bool visitor_listen(void)
{
    enum {
        ROOM = 1 << 16
    };
    ssize_t size = visitor < 0 ? 0 : recv(visitor, buffer_reserve(&heard, ROOM), ROOM, 0);
    heard.size += size > 0 ? (size_t)size : 0;
    return size > 0;
}

void visitor_stop(void)
{
    if (!server)
        return;
    hang_up();
    say(bytes_of("GET /livez HTTP/1.1\r\n\r\n"));
    for (int passes = 0; !visitor_listen(); passes++) {
        assert(passes < 200);
        loop_pass(false);
    }
    assert(bytes_begin(buffer_bytes(&heard), "HTTP/1.1 200 "));
    hang_up();
    http_stop(server);
    server = NULL;
}
