/* A change to a manifest, as a strategic merge patch, and the patch that undoes it.
 *
 * Objects merge. So do lists of objects, whose items are matched by the first member of the
 * patch's. `"$patch": "replace"` makes an object take the place of the old one, and `"delete"`
 * removes it. An undoing patch may also hold {"$in": PATCH, "$else": VALUE}: if that patch leaves
 * its target empty, the target becomes the value, or goes if there is none. */
#ifndef PROXY_INJECT_PATCH_H
#define PROXY_INJECT_PATCH_H

#include "proxy/base/json.h"

/* Changes the object `target`. Returns what undoes that, and leaves later changes alone. */
json_t *patch_apply(json_t *target, const json_t *patch);

/* The record that goes with the changed object: {"version": 1, "undo": PATCH}, as a string. */
json_t *patch_record(const json_t *undo);
/* False if that is no such record. */
bool patch_undo(json_t *target, bytes record);

#endif
