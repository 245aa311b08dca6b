/* Gives the rig's router a shared store, and lets a test play the other fronts. */
#ifndef TESTS_UNIT_ROUTER_LEDGER_RIG_H
#define TESTS_UNIT_ROUTER_LEDGER_RIG_H

#include "tests/unit/router_rig.h"

enum {
    OTHER_LIFE = 77, /* that of the other front */
};

struct store_rig {
    bool frozen;             /* a request waits, until `rig_pass` finds this false */
    bool down;               /* a request fails */
    bool freezes_at_a_write; /* the next one */
    bool refuses_writes;
    int answers_to_lose;        /* of writes that succeed */
    enum router_place pod;      /* the answer about any place */
    struct router_route others; /* the way that the other front's attempts take */
};
extern struct store_rig store_rig;

/* As `rig_start`. Replica 'a' has key 'a', and so on. */
void store_start_rig(const char *replicas);
/* For a router that starts by itself: one before `rig_start`, and one to move it to the store. */
void store_prepare(void);
void store_share(void);
void store_make_record(void); /* as the other front would */
/* As `rig_start`, with a file that takes each write. */
void file_start_rig(const char *replicas);

/* The other front's writes. `other_enters` returns the entry's number. */
uint64_t other_enters(enum router_kind kind, const char *volume, const char *node);
void other_strikes(struct router_id id);
void other_runs(enum router_kind kind, const char *volume, const char *node); /* both at once */
void other_suspects(const char *volume, const char *node);
void other_audits(void);
/* As it stood when it was sent, in a row where some front has closed another's run. */
void other_puts_back(struct router_id id);
void store_lose_run(struct router_id id); /* with no word that it was lifted */
void store_make_older(void);
bool store_is_older(void);
void store_lose_record(void);

/* The entries of the record, such as "unpublish v n (in doubt)", joined by "; ". */
const char *store_entries(void);
size_t store_count(int is); /* of its rows, runs or suspects */
bool store_has_id(const char *id);
size_t store_size(void);
#define store_expect(entries) assert_string_equal(store_entries(), entries)

#endif
