/* An exporter's word that its driver has let go of an attempt, or that it has not come and will be
 * refused. */
#include "routing/ledger/private.h"

/* Attempts of one front, up to a number, that this exporter will refuse. A healthy one that is
 * caught on its way is simply sent again, under a new number. */
struct bar {
    UT_hash_handle hh;
    struct router_id up_to;
};

enum {
    MAX_BARS = 1024
};

static struct bar *find_bar(const struct ledger *ledger, uint64_t front)
{
    struct bar *bar;
    HASH_FIND(hh, ledger->bars, &front, sizeof front, bar);
    return bar;
}

bool ledger_bars(const struct ledger *ledger, const struct router_ticket *ticket)
{
    if (!ticket->id.number || !SAFEGUARD(bars))
        return false;
    const struct bar *bar = find_bar(ledger, ticket->id.front);
    return ticket->exporter != ledger->exporter_life ||
           (bar && ticket->id.number <= bar->up_to.number);
}

void ledger_begin_new_life(struct ledger *ledger)
{
    const struct base *base = ledger->base;
    struct bar *bar = ledger->bars;
    HASH_CLEAR(hh, ledger->bars);
    for (struct bar *next; bar; bar = next) {
        next = bar->hh.next;
        base_release(base, bar);
    }
    ledger->exporter_life = hash_mix(ledger->exporter_life) | 1; /* which bars every older ticket */
}

static bool is_in_hand(const struct ledger *ledger, struct router_question *question)
{
    struct router_key key = question->key;
    key.node = key.kind == ROUTER_CREATE ? 0 : key.node;
    const struct pass *pass;
    LIST_FOREACH (pass, &ledger->shelves[key.volume % SHELVES], on_shelf) {
        if (memcmp(&pass->enter.key, &key, sizeof key) == 0)
            return true;
    }
    const struct row *row = row_find(ledger->record, key);
    question->has_settled = true;
    for (const struct run *run = row ? LIST_FIRST(&row->runs) : NULL; run;
         run = LIST_NEXT(run, in_row)) {
        if (is_in_store(ledger) && !run_is_own(ledger->record, run))
            continue;
        if (!run->let_go)
            return true;
        question->has_settled = !SAFEGUARD(exporter_tells_settling);
    }
    return false;
}

bool ledger_vouch(struct ledger *ledger, uint64_t life, struct router_question *question)
{
    const struct base *base = ledger->base;
    if (life != ledger->exporter_life || base->stopping || is_in_hand(ledger, question))
        return false;
    struct bar *bar = find_bar(ledger, question->id.front);
    if (!bar && HASH_COUNT(ledger->bars) == MAX_BARS) {
        ledger_begin_new_life(ledger);
    } else if (!bar) {
        bar = base_allocate(base, sizeof *bar);
        *bar = (struct bar){.up_to = question->id};
        HASH_ADD(hh, ledger->bars, up_to.front, sizeof bar->up_to.front, bar);
    } else if (question->id.number > bar->up_to.number) {
        bar->up_to = question->id;
    }
    return true;
}

uint64_t ledger_exporter_life(const struct ledger *ledger)
{
    return ledger->exporter_life;
}

/* Only a file has the attempts of its earlier lives. */
uint64_t ledger_exporter_seat(const struct ledger *ledger)
{
    return ledger->base->config.home == ROUTER_IN_FILE && !ledger->has_forgotten ? ledger->seat : 0;
}
