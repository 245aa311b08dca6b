#include "bench/common/program.h"
#include "bench/csi-sim/records.h"
#include "bench/csi-sim/server.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum {
    USUAL_RATE = 100 // a round figure, and no provider's own
};

static const char usage[] =
    "A simulated CSI plugin. Replicas that share a cloud file see the same volumes.\n"
    "\n"
    "  csi-sim [flags]                   serve\n"
    "  csi-sim attachments --cloud FILE  print lines of VOLUME NODE\n"
    "  csi-sim pending --cloud FILE      print the volumes on which the provider is at work\n"
    "  csi-sim calls --cloud FILE        print lines of REPLICA METHOD COUNT, counted on arrival\n"
    "\n"
    "  --listen ENDPOINT   a unix socket or loopback tcp://HOST:PORT (default $CSI_ENDPOINT)\n"
    "  --cloud FILE        created if missing (default: a private cloud)\n"
    "  --name NAME         this replica, in counts and the journal (default sim)\n"
    "  --like DRIVER       act like ebs, gce, azure, azure-listing, azure-stuck, cinder,\n"
    "                      digitalocean, hetzner or linode, and its provider\n"
    "  --plugin-name NAME  what GetPluginInfo says (default: that driver's, or sim.csimux.test)\n"
    "  --delay DURATION    how long the provider takes to attach, detach, create or delete,\n"
    "                      whatever becomes of this process meanwhile (default 0)\n"
    "  --give-up DURATION  stop waiting for the provider, and fail (default: as that driver does)\n"
    "  --rate N            with --delay, the provider refuses more than N changes a second\n"
    "                      (default: 100 with --like, or no limit)\n"
    "  --max-streams N     concurrent calls per connection (default 65536)\n"
    "  --journal FILE      append a line for each operation that reaches the cloud:\n"
    "                      MONOTONIC_TIME REPLICA OP VOLUME NODE STATUS SEQUENCE NODE_AFTER\n"
    "                      With a command that prints: add the lines that dead replicas owe\n"
    "  --unready           start with Probe answering ready=false\n"
    "  --failing           answer attach, detach, create and delete with INTERNAL, at once\n"
    "  --abrupt            exit at once on SIGTERM, as most drivers do\n"
    "  --dead-nodes PREFIX a detach from a node whose id begins so hangs until it is cancelled\n"
    "  --node-id ID        serve the Node service too; with --cloud, only a volume that is\n"
    "                      attached to ID can be mounted\n"
    "  --target-root DIR   make and remove the target /local/csi/X as DIR/X\n"
    "\n"
    "SIGUSR1 toggles readiness. SIGTERM sends GOAWAY, finishes the calls and exits.\n";

struct arguments {
    const char *listen;
    const char *cloud;
    const char *journal;
    struct server_config server;
    struct plugin plugin;
};

static const char *parse_name(const char *text)
{
    size_t length = strlen(text);
    bool is_word = length >= 1 && length <= 128;
    for (size_t i = 0; i < length; i++)
        is_word = is_word && text[i] > ' ' && text[i] <= '~';
    if (!is_word)
        die(EXIT_USAGE, "--name '%s': want one ASCII word of at most 128 bytes", text);
    return text;
}

static void parse_flags(struct arguments *arguments, int argc, char **argv)
{
    static const struct option flags[] = {
        {"listen", required_argument, NULL, 'l'},  {"cloud", required_argument, NULL, 'c'},
        {"name", required_argument, NULL, 'n'},    {"plugin-name", required_argument, NULL, 'p'},
        {"delay", required_argument, NULL, 'd'},   {"max-streams", required_argument, NULL, 's'},
        {"journal", required_argument, NULL, 'j'}, {"unready", no_argument, NULL, 'u'},
        {"node-id", required_argument, NULL, 'i'}, {"target-root", required_argument, NULL, 't'},
        {"like", required_argument, NULL, 'k'},    {"give-up", required_argument, NULL, 'g'},
        {"rate", required_argument, NULL, 'r'},    {"failing", no_argument, NULL, 'F'},
        {"abrupt", no_argument, NULL, 'a'},        {"dead-nodes", required_argument, NULL, 'D'},
        {"help", no_argument, NULL, 'h'},          {0},
    };
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        switch (flag) {
        case 'l':
            arguments->listen = optarg;
            break;
        case 'c':
            arguments->cloud = optarg;
            break;
        case 'n':
            arguments->plugin.replica = parse_name(optarg);
            break;
        case 'p':
            arguments->plugin.name = optarg;
            break;
        case 'd':
            arguments->plugin.delay_ns = parse_duration_ns("--delay", optarg);
            break;
        case 'k':
            arguments->plugin.driver = driver_find(optarg);
            break;
        case 'g':
            arguments->plugin.give_up_ns = parse_duration_ns("--give-up", optarg);
            break;
        case 'r':
            arguments->plugin.rate = parse_count("--rate", optarg, NS_PER_SECOND);
            break;
        case 's':
            arguments->server.max_streams =
                (uint32_t)parse_count("--max-streams", optarg, INT32_MAX);
            break;
        case 'j':
            arguments->journal = optarg;
            break;
        case 'u':
            arguments->plugin.ready = false;
            break;
        case 'F':
            arguments->plugin.failing = true;
            break;
        case 'a':
            arguments->server.stops_abruptly = true;
            break;
        case 'D':
            arguments->plugin.dead_nodes = optarg;
            break;
        case 'i':
            arguments->plugin.node_id = optarg;
            break;
        case 't':
            arguments->plugin.target_root = optarg;
            break;
        case 'h':
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        default:
            exit(EXIT_USAGE); // getopt has said why
        }
    }
}

static void print_records(const char *command, const struct arguments *arguments)
{
    void (*print)(struct cloud *) = strcmp(command, "attachments") == 0 ? print_attachments
                                    : strcmp(command, "pending") == 0   ? print_pending
                                    : strcmp(command, "calls") == 0     ? print_calls
                                                                        : NULL;
    if (!print)
        die(EXIT_USAGE, "unknown command '%s': want attachments, pending or calls", command);
    if (!arguments->cloud)
        die(EXIT_USAGE, "%s needs --cloud FILE", command);
    struct cloud *cloud = cloud_open(arguments->cloud, false);
    print(cloud);
    FILE *journal = arguments->journal ? journal_open(arguments->journal) : NULL;
    struct cloud_volume volume;
    for (uint32_t cursor = 0; journal && cloud_next_volume(cloud, &cursor, &volume);)
        journal_catch_up(journal, cloud, volume.id);
}

static void serve(struct arguments *arguments)
{
    struct endpoint *endpoint = &arguments->server.endpoint;
    struct plugin *plugin = &arguments->plugin;
    endpoint_parse(endpoint, "--listen", arguments->listen);
    if (endpoint->tls || !(endpoint_is_unix(endpoint) || endpoint_is_loopback(endpoint)))
        die(EXIT_USAGE, "--listen '%s': want a unix socket or loopback tcp://", endpoint->text);
    if (plugin->target_root && !plugin->node_id)
        die(EXIT_USAGE, "--target-root needs --node-id");
    if (plugin->dead_nodes && (!*plugin->dead_nodes || !plugin->delay_ns))
        die(EXIT_USAGE, "--dead-nodes needs a prefix that is not empty, and --delay");

    if (!plugin->name)
        plugin->name = plugin->driver->plugin;
    if (!plugin->give_up_ns)
        plugin->give_up_ns = plugin->driver->gives_up_seconds * NS_PER_SECOND;
    if (!plugin->rate && plugin->driver != &unknown_driver)
        plugin->rate = USUAL_RATE;
    plugin->cloud = cloud_open(arguments->cloud, true);
    plugin->check_attachment = arguments->cloud;
    plugin->journal = arguments->journal ? journal_open(arguments->journal) : NULL;
    plugin_start(plugin);
    server_run(&arguments->server, plugin);
}

int main(int argc, char **argv)
{
    struct arguments arguments = {
        .server = {.max_streams = 65536},
        .plugin = {.replica = "sim", .ready = true, .driver = &unknown_driver},
    };
    program_init();
    parse_flags(&arguments, argc, argv);
    if (argc - optind > 1)
        die(EXIT_USAGE, "unexpected argument '%s'", argv[optind + 1]);
    if (optind < argc)
        print_records(argv[optind], &arguments);
    else
        serve(&arguments);
    return EXIT_SUCCESS;
}
