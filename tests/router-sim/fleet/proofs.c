/* What a csimux learns of where its calls go, and how it asks whether they are over. */
#include "tests/router-sim/fleet/csimux.h"
#include "tests/router-sim/fleet/store.h"

#include <string.h>

struct questions {
    uint64_t life;
    size_t count;
    struct router_question each[];
};

void link_locate(struct channel *channel, const struct frame *frame)
{
    struct link *link = channel->link;
    if (channel->retired)
        return;
    struct router_location at = {
        .key = frame->key, .exporter = frame->exporter, .seat = frame->seat};
    const struct process *peer = channel->socket->peer->process;
    if (frame->exporter) {
        memcpy(at.place, peer->pod->name, sizeof peer->pod->name);
    } else if (link->target->program == &REPLICA && !is_local(channel->socket)) {
        at.key = ~(uint64_t)link->target->host; /* all that is known is its address */
    } else if (link->target->program == &REPLICA) {
        at.key = peer->number;
        memcpy(at.place, link->csimux->process->pod->name, sizeof link->csimux->process->pod->name);
        memcpy(at.process, peer->pid, sizeof peer->pid);
    }
    link->key = at.key;
    router_replica_located(link->csimux->router, link->handle, &at);
}

void exporter_ask(void *context, void *link, uint64_t life, const struct router_question *each,
                  size_t count)
{
    struct questions *questions = fleet_allocate(sizeof *questions + count * sizeof *each);
    questions->life = life;
    questions->count = count;
    for (size_t i = 0; i < count; i++) {
        questions->each[i] = each[i];
        questions->each[i].volume = lasting_name(each[i].volume);
        questions->each[i].node = lasting_name(each[i].node);
    }
    socket_write(((struct link *)link)->current->socket,
                 (struct frame){.type = FRAME_QUESTIONS, .questions = questions});
}

void exporter_answer(struct socket *socket, struct questions *questions)
{
    const struct csimux *csimux = socket->process->state;
    size_t vouched = 0;
    for (size_t i = 0; i < questions->count; i++) {
        if (router_vouch(csimux->router, questions->life, &questions->each[i])) {
            history_of(questions->each[i].id)->vouched_for = true;
            history_of(questions->each[i].id)->vouched_settled |= questions->each[i].has_settled;
            questions->each[vouched++] = questions->each[i];
        }
    }
    questions->count = vouched;
    socket_write(socket, (struct frame){.type = FRAME_VOUCHED, .questions = questions});
}

void exporter_take_answer(struct csimux *csimux, const struct questions *vouched)
{
    for (size_t i = 0; i < vouched->count; i++) {
        trace_detail("%s hears " ID_FORMAT " vouched for", name_of(csimux->process),
                     ID_ARGS(vouched->each[i].id));
        router_exporter_vouched(csimux->router, sim.now, &vouched->each[i]);
    }
}

static const struct pod *pod_named(const char *name)
{
    const struct process *process = fleet.processes;
    while (strcmp(process->pod->name, name) != 0)
        process = process->older;
    return process->pod;
}

static void on_place_answered(void *subject)
{
    const struct store_request *request = subject;
    router_place_answered(request->sender->router, sim.now, request->pod->name, request->place);
    csimux_rearm(request->sender);
}

void place_ask(void *context, const char *place)
{
    struct store_request *request = fleet_allocate(sizeof *request);
    request->sender = context;
    request->pod = pod_named(place);
    task_init(&request->answer, request->sender->process, on_place_answered, request);
    store_send(request);
}

bool place_is_known_to_have_ended(const struct router_route *route)
{
    if (!route->at.place[0] || fleet.store.knows_no_pods)
        return false;
    enum router_place fate = pod_named(route->at.place)->fate;
    return fate == ROUTER_PLACE_ENDED || (fate == ROUTER_PLACE_GONE && route->place_seen);
}

bool place_went_unseen(const struct router_route *route)
{
    return route->at.place[0] && pod_named(route->at.place)->fate == ROUTER_PLACE_GONE &&
           !route->place_seen;
}

/* Where the file outlives a pod, that pod stands for one boot of a machine. */
enum router_place process_look_for(void *context, const char *pid, bool was_here)
{
    const struct process *own = ((const struct csimux *)context)->process;
    const struct process *process = fleet.processes;
    while (strcmp(process->pid, pid) != 0)
        process = process->older;
    if (was_here && process->pod != own->pod)
        return ROUTER_PLACE_ENDED;
    if (!fleet.sees_pids || process->pod != own->pod)
        return ROUTER_PLACE_UNKNOWN;
    return process->dead ? ROUTER_PLACE_ENDED : ROUTER_PLACE_PRESENT;
}
