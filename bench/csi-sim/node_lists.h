// This process's copy of each node's disks, for a provider that takes a node's list as a whole.
#pragma once

#include "bench/csi-sim/cloud.h"

// Whether the copy shows the attach or detach as done. A node that is being changed shows nothing.
bool node_list_shows(struct cloud *cloud, const struct cloud_report *order);

// For an order that the cloud has accepted: also orders whatever else makes the node match the
// copy.
void node_list_write(struct cloud *cloud, const struct cloud_report *order, bool wants_record);

// After a failure, so that the node is read again.
void node_list_forget(const char *node);
