# The small layout: your controller plugin, with one csimux task added beside it. See docs/nomad.md.

variable "plugin_id" {
  description = "The id that the node plugin and the volumes use."
  type        = string
}

variable "driver_command" {
  description = "The CSI driver's program. It must listen on $CSI_ENDPOINT."
  type        = string
}

variable "driver_args" {
  type    = list(string)
  default = []
}

variable "csimux" {
  description = "Where csimux is installed on the clients."
  default     = "/usr/local/bin/csimux"
}

variable "repair" {
  description = "off, unfinished, cluster or any: see docs/stuck-volumes.md."
  default     = "unfinished"
}

variable "audit_interval" {
  description = "Two audits in a row free a disk that no job asks for, with repair at cluster or any."
  default     = "5m"
}

variable "restart_driver_after" {
  description = "Failed checks, 5 s apart, that end a frozen driver. 0 never ends it."
  default     = 3
}

job "csimux" {
  # A drain stops system jobs last, so a controller is still there for the workloads' detaches.
  # Add a constraint to run on fewer clients, but keep two or more.
  type = "system"

  # Nomad skips detaches while it knows of no controller, and can take 40 s to learn of a new one.
  update {
    max_parallel     = 1
    min_healthy_time = "45s"
  }

  group "controller" {
    network {
      port "health" {}
    }

    restart {
      delay    = "1s"
      attempts = 30
      interval = "1m"
      mode     = "delay"
    }

    # It has no csi_plugin block: Nomad must reach it only through csimux.
    task "driver" {
      driver       = "raw_exec"
      kill_timeout = "5s" # csimux has drained by then, and a frozen driver ignores SIGTERM

      # A sidecar stops after the main task, so csimux's last calls finish first.
      lifecycle {
        hook    = "prestart"
        sidecar = true
      }

      env {
        CSI_ENDPOINT = "unix://${NOMAD_ALLOC_DIR}/csi.sock"
      }

      config {
        command = var.driver_command
        args    = var.driver_args
      }

      # Ends a frozen driver, which proves that it has let go of its calls.
      service {
        name     = "csimux-driver"
        provider = "nomad"
        port     = "health"

        check {
          name     = "responds"
          type     = "http"
          path     = "/livez/replicas"
          interval = "5s"
          timeout  = "2s"

          check_restart {
            limit = var.restart_driver_after
            grace = "30s"
          }
        }
      }
    }

    task "csimux" {
      driver       = "raw_exec"
      kill_timeout = "30s" # longer than --drain-timeout

      # Nomad sets CSI_ENDPOINT, which is where csimux listens.
      csi_plugin {
        id             = var.plugin_id
        type           = "controller"
        health_timeout = "5m" # csimux is not ready until the driver is
      }

      # The token for the Task API, through which every csimux of this job shares one ledger.
      identity {
        file = true
      }

      # A variable, so that `csimux status` finds it too.
      env {
        CSIMUX_HEALTH_LISTEN = "${NOMAD_ADDR_health}"
      }

      config {
        command = var.csimux
        args = [
          "--backend", "unix://${NOMAD_ALLOC_DIR}/csi.sock",
          "--hold-timeout", "2s", # with this driver away, Nomad does better to try the next client's
          "--orchestrator", "nomad", # not auto, which would serve unshared if the policy were missing
          "--plugin-id", var.plugin_id,
          "--repair", var.repair,
          "--audit-interval", var.audit_interval,
          "--state-dir", "${NOMAD_ALLOC_DIR}/data",
          "--max-buffered", "32MiB",
          "--max-calls", "4096",
          "--max-connections", "512",
        ]
      }

      service {
        name     = "csimux"
        provider = "nomad"
        port     = "health"

        # An update goes on only while this passes.
        check {
          name     = "serves"
          type     = "http"
          path     = "/healthz"
          interval = "5s"
          timeout  = "2s"
        }
      }

      resources {
        cpu    = 50
        memory = 256 # the three --max flags allow 208 MiB: see docs/reference.md
      }
    }
  }
}
