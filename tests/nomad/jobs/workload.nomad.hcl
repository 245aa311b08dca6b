# A job that holds the volume of its own name. cluster.py fills in NAME: a label takes no variable.
variable "node" { type = string }
variable "allowed" { type = string }

job "NAME" {
  constraint {
    attribute = "${node.unique.name}"
    operator  = "regexp"
    value     = var.allowed
  }

  affinity {
    attribute = "${node.unique.name}"
    value     = var.node
    weight    = 100
  }

  # No deployments, so that one move need not wait for the last to be called healthy.
  update {
    max_parallel = 0
  }

  group "workload" {
    reschedule {
      delay          = "5s"
      delay_function = "constant"
      unlimited      = true
    }

    volume "data" {
      type            = "csi"
      source          = "NAME"
      access_mode     = "single-node-writer"
      attachment_mode = "file-system"
    }

    # raw_exec cannot mount volumes.
    task "sleep" {
      driver      = "exec"
      kill_signal = "SIGKILL" # as process 1, sleep ignores the others, which would add 5 s

      env {
        NODE = var.node # so that asking for another node replaces the allocation
      }

      config {
        command = "/usr/bin/sleep"
        args    = ["1h"]
      }

      volume_mount {
        volume      = "data"
        destination = "/data"
      }

      logs {
        disabled = true
      }

      resources {
        cpu    = 20
        memory = 64
      }
    }
  }
}
