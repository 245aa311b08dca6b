# The ACL policy for the csimux that Nomad dials, from `csimux inject` or front.nomad.hcl.
# Exporters and drivers need none. See docs/nomad.md.

# The job's own namespace: the ledger; and read-job, to learn that a replica's allocation has ended
# and to read this namespace's volumes.
namespace "default" {
  capabilities = ["read-job"]

  variables {
    path "csimux/*" { capabilities = ["read", "write"] }
  }
}

# For the audit and repair. "*" does not reach a namespace that has a rule of its own.
namespace "*" { capabilities = ["csi-read-volume"] }
plugin { policy = "read" }

# For those too, and to learn that a lost replica's node has been purged.
node { policy = "read" }
