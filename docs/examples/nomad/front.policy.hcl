# The ACL policy for the job of front.nomad.hcl. See docs/nomad.md.

# The job's own namespace: the fronts' ledger, and to learn that a replica's allocation has ended.
namespace "default" {
  capabilities = ["read-job", "csi-read-volume"]

  variables {
    path "csimux/*" { capabilities = ["read", "write"] }
  }
}

# For the audit and repair. "*" does not reach a namespace that has a rule of its own.
namespace "*" { capabilities = ["csi-read-volume"] }
plugin { policy = "read" }
node { policy = "read" }
