#include "bench/load/options.h"

#include "bench/common/program.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_IN_FLIGHT = 1000000,
    MAX_STRINGS = 1000000
};

static const char usage[] =
    "Usage: csi-load [flags] [WORKLOAD]\n"
    "Sends CSI calls, checks every status, and reports latency. It never retries.\n"
    "\n"
    "Workloads that only read:\n"
    "  probe   Probe (the default; csimux answers this one itself)\n"
    "  list    ListVolumes, one entry a call\n"
    "  get     ControllerGetVolume, over the volumes\n"
    "Workloads that change volumes, and so need volumes and nodes:\n"
    "  cycle   each caller attaches and detaches volumes of its own, and leaves them detached\n"
    "  storm   in rounds: one attach, then every caller sends the same detach at once\n"
    "  attach  attach each volume once, the nth volume to the nth node, wrapping round\n"
    "  detach  detach each volume once, likewise\n"
    "A workload for another program to drive, through a pipe:\n"
    "  script  send each line of stdin, 'attach|detach VOLUME NODE' or 'create NAME', as it\n"
    "          comes, and print it with its status and microseconds when it ends\n"
    "\n"
    "  --endpoint ENDPOINT  a unix socket, tcp:// or tls:// (default $CSI_ENDPOINT)\n"
    "  --tls-cert FILE, --tls-key FILE, --tls-ca FILE  all three, for tls://\n"
    "  --volume ID          repeats\n"
    "  --volumes-file FILE  more volumes, one a line\n"
    "  --node ID            repeats\n"
    "  --secrets-file FILE  KEY=VALUE lines, sent with attach, detach and create\n"
    "  --connections N      default 1\n"
    "  --streams N          callers on each connection (default 1)\n"
    "  --dial-each-call     as Nomad does: connect, await the greeting, call, and hang up\n"
    "  --rate N             calls a second, with latency counted from when each was due\n"
    "                       (default: a caller sends as soon as it has its answer)\n"
    "  --duration DURATION  when to start no more (default 5s, unless the calls are counted)\n"
    "  --calls N            start no more after N calls; a cycle or round under way ends first\n"
    "  --warm-up DURATION   run this long first, unmeasured\n"
    "  --timeout DURATION   each call's deadline (default 2m)\n"
    "  --watch PID          also report that process's CPU time per call\n"
    "  --json               report as JSON\n"
    "  --quiet              show no progress\n"
    "\n"
    "Exits 0 if every call was OK, 1 if not, 2 on bad usage. SIGINT ends the run early.\n";

static const char *const workload_names[] = {
    [WORKLOAD_PROBE] = "probe",   [WORKLOAD_LIST] = "list",    [WORKLOAD_GET] = "get",
    [WORKLOAD_CYCLE] = "cycle",   [WORKLOAD_STORM] = "storm",  [WORKLOAD_ATTACH] = "attach",
    [WORKLOAD_DETACH] = "detach", [WORKLOAD_SCRIPT] = "script"};

// An empty node would make a detach mean every node.
static void add_string(struct strings *strings, const char *flag, const char *text)
{
    if (!*text)
        die(EXIT_USAGE, "%s: want a value that is not empty", flag);
    if (strings->count == MAX_STRINGS)
        die(EXIT_USAGE, "%s: want at most %d values", flag, MAX_STRINGS);
    if (strings->count % 1024 == 0)
        strings->items = must(reallocarray(strings->items, strings->count + 1024, sizeof(char *)));
    strings->items[strings->count++] = must(strdup(text));
}

static void add_lines(struct strings *strings, const char *flag, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        die(EXIT_USAGE, "%s '%s': %s", flag, path, strerror(errno));
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) >= 0;) {
        line[strcspn(line, "\r\n")] = '\0';
        if (*line)
            add_string(strings, flag, line);
    }
    if (ferror(file))
        die(EXIT_USAGE, "%s '%s': %s", flag, path, strerror(errno));
    free(line);
    fclose(file);
}

static void parse_flags(struct options *options, int argc, char **argv)
{
    static const struct option flags[] = {
        {"endpoint", required_argument, NULL, 'e'},
        {"tls-cert", required_argument, NULL, 'C'},
        {"tls-key", required_argument, NULL, 'K'},
        {"tls-ca", required_argument, NULL, 'A'},
        {"volume", required_argument, NULL, 'v'},
        {"volumes-file", required_argument, NULL, 'V'},
        {"node", required_argument, NULL, 'n'},
        {"secrets-file", required_argument, NULL, 'S'},
        {"connections", required_argument, NULL, 'c'},
        {"streams", required_argument, NULL, 's'},
        {"dial-each-call", no_argument, NULL, 'D'},
        {"rate", required_argument, NULL, 'r'},
        {"duration", required_argument, NULL, 'd'},
        {"calls", required_argument, NULL, 'N'},
        {"warm-up", required_argument, NULL, 'w'},
        {"timeout", required_argument, NULL, 't'},
        {"watch", required_argument, NULL, 'p'},
        {"json", no_argument, NULL, 'j'},
        {"quiet", no_argument, NULL, 'q'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    const char *endpoint = NULL;
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        switch (flag) {
        case 'e':
            endpoint = optarg;
            break;
        case 'C':
            options->tls_cert = optarg;
            break;
        case 'K':
            options->tls_key = optarg;
            break;
        case 'A':
            options->tls_ca = optarg;
            break;
        case 'v':
            add_string(&options->volumes, "--volume", optarg);
            break;
        case 'V':
            add_lines(&options->volumes, "--volumes-file", optarg);
            break;
        case 'n':
            add_string(&options->nodes, "--node", optarg);
            break;
        case 'S':
            add_lines(&options->secrets, "--secrets-file", optarg);
            break;
        case 'c':
            options->connections = (size_t)parse_count("--connections", optarg, MAX_IN_FLIGHT);
            break;
        case 's':
            options->streams = (size_t)parse_count("--streams", optarg, MAX_IN_FLIGHT);
            break;
        case 'D':
            options->dial_each_call = true;
            break;
        case 'r':
            options->rate = parse_count("--rate", optarg, 10000000);
            break;
        case 'd':
            options->duration_ns = parse_duration_ns("--duration", optarg);
            if (!options->duration_ns)
                die(EXIT_USAGE, "--duration '%s': want more than zero", optarg);
            break;
        case 'N':
            options->calls = parse_count("--calls", optarg, INT32_MAX);
            break;
        case 'w':
            options->warm_up_ns = parse_duration_ns("--warm-up", optarg);
            break;
        case 't':
            options->timeout_ns = parse_duration_ns("--timeout", optarg);
            break;
        case 'p':
            options->watch = (pid_t)parse_count("--watch", optarg, INT32_MAX);
            break;
        case 'j':
            options->json = true;
            break;
        case 'q':
            options->quiet = true;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        default:
            exit(EXIT_USAGE); // getopt has said why
        }
    }
    endpoint_parse(&options->endpoint, "--endpoint", endpoint);
}

static enum workload parse_workload(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(workload_names); i++)
        if (strcmp(name, workload_names[i]) == 0)
            return (enum workload)i;
    die(EXIT_USAGE,
        "unknown workload '%s': want probe, list, get, cycle, storm, attach, detach or script",
        name);
}

static void split_secrets(struct strings *secrets)
{
    if (secrets->count > MAX_SECRETS)
        die(EXIT_USAGE, "--secrets-file: want at most %d entries", MAX_SECRETS);
    for (size_t i = 0; i < secrets->count; i++) {
        char *equals = strchr(secrets->items[i], '=');
        if (!equals)
            die(EXIT_USAGE, "--secrets-file: entry %zu is not KEY=VALUE", i + 1);
        *equals = '\0';
    }
}

static void check(const struct options *options)
{
    const char *name = options->workload_name;
    size_t callers = options->connections * options->streams;
    int tls_files = !!options->tls_cert + !!options->tls_key + !!options->tls_ca;
    if (tls_files != (options->endpoint.tls ? 3 : 0))
        die(EXIT_USAGE, "--tls-cert, --tls-key, --tls-ca and a tls:// endpoint go together");
    if (callers > MAX_IN_FLIGHT)
        die(EXIT_USAGE, "--connections times --streams: want at most %d", MAX_IN_FLIGHT);
    if (options->timeout_ns < NS_PER_MS)
        die(EXIT_USAGE, "--timeout: want at least 1ms");
    if (options->workload >= WORKLOAD_GET && !options->volumes.count)
        die(EXIT_USAGE, "%s needs --volume or --volumes-file", name);
    if (options->workload >= WORKLOAD_CYCLE && !options->nodes.count)
        die(EXIT_USAGE, "%s needs --node", name);
    if (options->workload == WORKLOAD_CYCLE && options->volumes.count < callers)
        die(EXIT_USAGE, "cycle needs a volume for each of its %zu callers, and has %zu", callers,
            options->volumes.count);
    if (options->workload == WORKLOAD_SCRIPT &&
        (options->volumes.count || options->nodes.count || callers > 1 || options->rate ||
         options->duration_ns || options->calls || options->warm_up_ns || options->watch ||
         options->json))
        die(EXIT_USAGE, "script takes no flag for what to send, when, or what to report");
    if (options->workload == WORKLOAD_STORM && options->rate)
        die(EXIT_USAGE, "storm sends all at once, so it takes no --rate");
    if (options->workload >= WORKLOAD_ATTACH && (options->warm_up_ns || options->calls))
        die(EXIT_USAGE, "%s makes one call for each volume, so it takes no --warm-up or --calls",
            name);
}

void options_parse(struct options *options, int argc, char **argv)
{
    *options = (struct options){.connections = 1, .streams = 1, .timeout_ns = 120 * NS_PER_SECOND};
    parse_flags(options, argc, argv);
    if (argc - optind > 1)
        die(EXIT_USAGE, "unexpected argument '%s'", argv[optind + 1]);
    options->workload_name = optind < argc ? argv[optind] : workload_names[WORKLOAD_PROBE];
    options->workload = parse_workload(options->workload_name);
    split_secrets(&options->secrets);
    check(options);
    if (options->workload >= WORKLOAD_ATTACH)
        options->calls = (int64_t)options->volumes.count;
    if (!options->duration_ns && !options->calls)
        options->duration_ns = 5 * NS_PER_SECOND;
}

void options_free(struct options *options)
{
    struct strings *lists[] = {&options->volumes, &options->nodes, &options->secrets};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t i = 0; i < lists[list]->count; i++)
            free(lists[list]->items[i]);
        free(lists[list]->items);
    }
}
